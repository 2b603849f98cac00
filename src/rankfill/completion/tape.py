"""A record of a run's steps, from which the run can be brought back to where it stood.

Methods are generators, which cannot be saved. So all their arithmetic is done in functions marked
`@step`, and the tape notes what each returned and what it left in the objects that it could reach.
A resumed run goes through the same calls, and takes their outcomes from the tape.

Arrays are noted by weak reference, and only those still in use are saved. The rest come back as
zeros, which is harmless while no code outside a step reads a value from an array.
"""

import io
import pickle
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from enum import Enum
from functools import wraps
from typing import Any

import numpy as np

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array, Observed

_running: ContextVar[Tape | None] = ContextVar("tape", default=None)
_OWN_MODULES = (
    "rankfill.completion.",
    "rankfill.linalg.",
    "rankfill.core.factors",
    "rankfill.backends.cpu.",
)
_OTHER_NAMES = {
    ("builtins", "slice"),
    ("collections", "deque"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "scalar"),
}


def step[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def taped(*arguments: P.args, **keywords: P.kwargs) -> T:
        if (tape := _running.get()) is None:
            return function(*arguments, **keywords)
        with _use(None):  # steps within a step are part of it
            return tape.call(function, arguments, keywords)

    return taped


@contextmanager
def _use(tape: Tape | None) -> Iterator[None]:
    token = _running.set(tape)
    try:
        yield
    finally:
        _running.reset(token)


class Given:
    """Marks what a resumed run builds again by itself, and no step changes."""

    def parts(self) -> tuple[Any, ...]:
        """What steps may keep of it."""
        return ()


def _has_state(value: object) -> bool:
    own = type(value).__module__.startswith("rankfill.")
    return own and not (is_dataclass(value) or isinstance(value, tuple | Enum))


def _pickled(value: Any, stand_in: Callable[[Any], Any]) -> bytes:
    class Pickler(pickle.Pickler):
        persistent_id = staticmethod(stand_in)

    Pickler(file := io.BytesIO(), 5).dump(value)
    return file.getvalue()


def _unpickled(data: bytes, original: Callable[[Any], Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        persistent_load = staticmethod(original)

        def find_class(self, module: str, name: str) -> Any:
            """Only a solver's own classes, so that a file cannot name code to run."""
            if (module, name) in _OTHER_NAMES:
                return super().find_class(module, name)
            if module.startswith(_OWN_MODULES) and "." not in name:
                found = super().find_class(module, name)
                if isinstance(found, type) and found.__module__ == module:
                    return found
            raise pickle.UnpicklingError(f"it names {module}.{name}")

    return Unpickler(io.BytesIO(data)).load()


class _Numbered:
    """Numbers objects as they are met, without keeping them alive."""

    def __init__(self, count: int = 0) -> None:
        self.count, self._numbers = count, dict[int, int]()
        self.alive: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def find(self, value: object) -> int | None:
        number = self._numbers.get(id(value), -1)
        return number if self.alive.get(number) is value and value is not None else None

    def put(self, number: int, value: object) -> None:
        self.alive[number], self._numbers[id(value)] = value, number

    def of(self, value: object) -> int:
        if (number := self.find(value)) is None:
            number, self.count = self.count, self.count + 1
            self.put(number, value)
        return number


class Tape:
    def __init__(self, entries: list[bytes], arrays: dict[int, Array], array_count: int) -> None:
        self.entries, self.position, self._saved = entries, 0, arrays
        self._objects, self._arrays = _Numbered(), _Numbered(array_count)
        self._generators: list[np.random.Generator] = []
        for number, array in arrays.items():
            self._arrays.put(number, array)

    @contextmanager
    def running(self) -> Iterator[None]:
        # Code outside the steps may divide by the zeros that stand for arrays no longer in use.
        with _use(self), np.errstate(divide="ignore"):
            yield

    @property
    def is_replaying(self) -> bool:
        return self.position < len(self.entries)

    def contents(self) -> tuple[list[bytes], dict[int, Array], int]:
        """The arguments that make this tape again. Each array is its bytes."""
        arrays = {number: a.ravel("K").view(np.uint8) for number, a in self._arrays.alive.items()}
        return self.entries, arrays, self._arrays.count

    def call[T](
        self, function: Callable[..., T], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> T:
        changeable, name = self._reach((arguments, keywords)), function.__qualname__
        if self.is_replaying:
            result = self._replay(name, changeable)
        else:
            result = function(*arguments, **keywords)
            states = (
                [vars(each) for each in changeable],
                [g.bit_generator.state for g in self._generators],
            )
            self.entries.append(_pickled((name, result, *states), self._stand_in))
        self.position += 1
        if not self.is_replaying:
            self._saved = {}
        return result

    def _replay(self, name: str, changeable: list[Any]) -> Any:
        try:
            noted, result, states, randoms = _unpickled(self.entries[self.position], self._original)
            if noted != name:
                raise ValueError(f"it has {noted} where the run has {name}")
            for each, state in zip(changeable, states, strict=True):
                each.__dict__ = state
            for generator, state in zip(self._generators, randoms, strict=True):
                generator.bit_generator.state = state
        except (pickle.UnpicklingError, ValueError, KeyError, AttributeError, ImportError) as error:
            raise InputError(
                f"The checkpoint does not fit this run ({error}). Delete it."
            ) from None
        return result

    def _reach(self, root: Any) -> list[Any]:
        """Number all that a step can reach, and return the objects that it may change."""
        changeable: list[Any] = []
        waiting, met = [root], set()

        def meet(value: Any) -> int | None:
            if isinstance(value, np.random.Generator):
                self._generators += [value] * (value not in self._generators)
            elif isinstance(value, Given) or _has_state(value):
                if id(value) not in met:
                    met.add(id(value))
                    self._objects.of(value)
                    if isinstance(value, Given):
                        waiting.append(value.parts())
                    elif not isinstance(value, Observed):
                        changeable.append(value)
                        waiting.append(vars(value))
                    elif (layout := getattr(value, "layout", None)) is not None:
                        self._objects.of(layout)
            elif not isinstance(value, np.ndarray):
                return None
            return 0

        while waiting:
            _pickled(waiting.pop(), meet)
        return changeable

    def _stand_in(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, np.random.Generator):
            return "generator", self._generators.index(value)
        if not isinstance(value, np.ndarray):
            number = self._objects.find(value)
            return None if number is None else ("object", number)
        owner = value
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        offset = value.ctypes.data - owner.ctypes.data if value.size else 0
        return (
            "array",
            self._arrays.of(owner),
            owner.nbytes,
            value.shape,
            value.dtype.str,
            offset,
            value.strides,
        )

    def _original(self, stand_in: tuple[Any, ...]) -> Any:
        kind, number, *view = stand_in
        if kind != "array":
            return self._generators[number] if kind == "generator" else self._objects.alive[number]
        size, shape, dtype, offset, strides = view
        if np.dtype(dtype).kind not in "biuf":
            raise ValueError("it has an array of objects")
        memory = self._saved[number] if number in self._saved else np.zeros(size, np.uint8)
        return np.ndarray(shape, dtype, memory, offset, strides)
