"""Finished runs, one a line, so that an interrupted study can go on."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from rankfill import __version__
from rankfill.core.errors import InputError
from rankfill.study.runs import Case, Point, Run

_HEADING = "rankfill study journal\n"


class Journal:
    """A run is reused only if its case, its data, `conditions` and the version are all the same."""

    def __init__(self, path: Path | None, *conditions: object) -> None:
        self.path, self.conditions = path, (__version__, *conditions)
        self.runs: dict[str, Run] = {}
        text = path.read_text(errors="replace") if path and path.is_file() else ""
        if text and not text.startswith(_HEADING):
            raise InputError(f"{path} is not a study's journal. Move it, or choose another name.")
        for line in text.splitlines()[1:]:
            with suppress(ValueError, TypeError, KeyError):  # a line that was cut short
                key, fields = json.loads(line)
                self.runs[key] = Run(
                    **fields | {"curve": [Point(*each) for each in fields["curve"]]}
                )
        self._append("\n" if text else _HEADING)

    def _append(self, text: str) -> None:
        if self.path is None:
            return
        try:
            with self.path.open("a") as file:
                file.write(text)
        except OSError as error:
            raise InputError(f"Cannot write {self.path}: {error.strerror}.") from None

    def _key(self, case: Case) -> str:
        described = vars(case) | {"source": (case.source.name, case.source.digest)}
        return hashlib.sha256(repr((self.conditions, described)).encode()).hexdigest()

    def find(self, case: Case) -> Run | None:
        return self.runs.get(self._key(case))

    def add(self, case: Case, run: Run) -> None:
        self._append(json.dumps([self._key(case), asdict(run)]) + "\n")
