"""Read numbers from data frames, and put filled ones back."""

from abc import ABC, abstractmethod
from typing import Any

import narwhals as nw
import numpy as np

from rankfill.core.errors import InputError
from rankfill.core.protocols import Array

_PANDAS_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def _as_frame(native: Any) -> Any:
    frame = nw.from_native(native, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise InputError(
            f"Expected a pandas, Polars or Arrow table in memory, not {type(native).__name__}."
        )
    return frame


def _numbers(column: Any) -> Array:
    return column.cast(nw.Float32 if column.dtype == nw.Float32 else nw.Float64).to_numpy()


def long_columns(native: Any, *names: Any) -> tuple[Any, Any, Array]:
    """The row ids, column ids and values. Those not named are the first of the other columns."""
    frame = _as_frame(native)
    for name in names:
        if name is not None and name not in frame.columns:
            raise InputError(f"The table has no column {name!r}. It has {frame.columns}.")
    others = [name for name in frame.columns if name not in names]
    if len(others) < names.count(None):
        raise InputError("A long table needs three columns: row id, column id and value.")
    row, col, value = (frame.get_column(others.pop(0) if n is None else n) for n in names)
    if len(value) and not (value.dtype.is_numeric() or value.dtype == nw.Boolean):
        raise InputError(
            f"The value column {value.name!r} holds {value.dtype}, not numbers. "
            "Convert it, or name another with `value`."
        )
    row, col = (
        c.to_native() if nw.dependencies.is_pandas_series(c.to_native()) else c.to_arrow()
        for c in (row, col)
    )
    return row, col, _numbers(value)


class WideFrame(ABC):
    """A frame whose numeric columns are the matrix. Its other columns pass through."""

    row_ids: Array | None = None
    col_ids: Array
    other_columns: list[Any]

    @abstractmethod
    def numbers(self) -> Array: ...

    @abstractmethod
    def filled(self, matrix: Array, has_holes: Array) -> Any:
        """A frame like the original. Columns without holes keep their type."""


class _Pandas(WideFrame):
    """By position: unlike other frames, these may repeat a name, or have thousands of columns."""

    def __init__(self, frame: Any) -> None:
        infer = nw.dependencies.get_pandas().api.types.infer_dtype
        self.frame = frame.copy()
        numeric = np.array(
            [
                dtype.kind in "iuf"
                or (dtype == np.dtype(object) and infer(frame.iloc[:, k]) in _PANDAS_NUMBERS)
                for k, dtype in enumerate(frame.dtypes)
            ],
            dtype=bool,
        )
        self.numeric = np.flatnonzero(numeric)
        self.row_ids, self.col_ids = frame.index.to_numpy(), frame.columns.to_numpy()[numeric]
        self.other_columns = list(frame.columns[~numeric])

    def numbers(self) -> Array:
        part = self.frame.iloc[:, self.numeric]
        single = all(str(dtype).lower() == "float32" for dtype in set(part.dtypes))
        if any(dtype == np.dtype(object) for dtype in set(part.dtypes)):
            part = part.where(part.notna(), np.nan)
        return part.to_numpy(np.float32 if single else np.float64, na_value=np.nan)

    def filled(self, matrix: Array, has_holes: Array) -> Any:
        frame, dtypes = self.frame, self.frame.dtypes.to_numpy()
        if all(dtype == matrix.dtype for dtype in set(dtypes)):
            return type(frame)(matrix, frame.index, frame.columns)
        frame, pandas = frame.copy(), nw.dependencies.get_pandas()
        for column in np.flatnonzero(has_holes):
            place, values = self.numeric[column], matrix[:, column]
            is_float = dtypes[place].kind == "f"
            frame.isetitem(place, pandas.array(values, dtypes[place]) if is_float else values)
        return frame


class _Narwhals(WideFrame):
    def __init__(self, native: Any) -> None:
        self.frame = _as_frame(native).clone()
        schema = self.frame.schema
        # A column of nothing but nulls has no type of its own.
        numeric = {
            name: dtype.is_numeric() or (dtype == nw.Unknown and self.frame[name].is_null().all())
            for name, dtype in schema.items()
        }
        self.col_ids = np.array([name for name in schema if numeric[name]], dtype=object)
        self.other_columns = [name for name in schema if not numeric[name]]

    def numbers(self) -> Array:
        columns = [_numbers(self.frame.get_column(name)) for name in self.col_ids]
        return np.column_stack(columns) if columns else np.empty((len(self.frame), 0))

    def filled(self, matrix: Array, has_holes: Array) -> Any:
        schema, backend = self.frame.schema, self.frame.implementation
        columns = [
            nw.new_series(name, values, backend=backend).cast(
                schema[name] if schema[name].is_float() else nw.Float64
            )
            for name, values in zip(self.col_ids[has_holes], matrix.T[has_holes], strict=True)
        ]
        return (self.frame.with_columns(columns) if columns else self.frame.clone()).to_native()


def wide_frame(native: Any) -> WideFrame:
    return _Pandas(native) if nw.dependencies.is_pandas_dataframe(native) else _Narwhals(native)
