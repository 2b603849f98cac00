"""What a command prints: text for people, or one JSON object."""

import json as json_module
import math
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Annotated, Any

import typer
from typer import Option

from rankfill.core.errors import RankfillWarning
from rankfill.core.text import aligned


def _plain(value: Any) -> Any:
    """JSON has no NaN, and no complex numbers."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, complex):
        return {"real": value.real, "imag": value.imag}
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass
class Console:
    json: Annotated[bool, Option("--json", help="Print the result as one JSON object.")] = False
    quiet: Annotated[bool, Option("--quiet", "-q", help="Print only warnings and errors.")] = False

    def __post_init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self.exit_code = 0
        # Set when a table goes to standard output, so that nothing else does.
        self.piping = False

    @property
    def shows_progress(self) -> bool:
        return sys.stderr.isatty() and not self.quiet

    @contextmanager
    def session(self) -> Iterator[None]:
        """Show warnings at the end, without Python's file and line."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RankfillWarning)
            yield
        messages = list(dict.fromkeys(str(each.message) for each in caught))
        for message in messages:
            print(f"warning: {message}", file=sys.stderr)
        if self.json:
            self._print(json_module.dumps(_plain(self.fields | {"warnings": messages})))
        if self.exit_code:
            raise typer.Exit(self.exit_code)

    def busy(self, text: str) -> AbstractContextManager[Any]:
        if not self.shows_progress:
            return nullcontext()
        from rich.console import Console as Terminal

        return Terminal(stderr=True).status(text)

    def _print(self, text: str) -> None:
        print(text, file=sys.stderr if self.piping else sys.stdout)

    def say(self, text: str | None, **fields: Any) -> None:
        """The text is for people, and the fields say the same in JSON."""
        self.fields |= fields
        if text and not (self.json or self.quiet):
            self._print(text)

    def table(self, names: Sequence[str], *columns: Any) -> None:
        cells = [
            [name, *(f"{cell:.10g}" if hasattr(cell, "real") else cell for cell in column)]
            for name, column in zip(names, columns, strict=True)
        ]
        self.say(aligned(list(zip(*cells, strict=True))))

    def wrote(self, paths: Sequence[Any]) -> None:
        if names := [str(path) for path in paths if str(path) != "-"]:
            self.say(f"wrote      {', '.join(names)}", wrote=names)
