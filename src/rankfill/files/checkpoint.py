"""The checkpoint of a fit: its tape, and enough of its input to tell it from another fit's."""

import zipfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from rankfill import __version__
from rankfill.completion.tape import Tape
from rankfill.core.clock import Clock
from rankfill.core.errors import InputError
from rankfill.files.archive import Archive, write_archive
from rankfill.files.arrays import FAULTS
from rankfill.files.atomic import check_outputs, replacing

FORMAT = "rankfill checkpoint"
# Writing takes no more than one part in this many of the run.
_WORK_PER_WRITE = 10


class Checkpoint:
    def __init__(self, path: Path, run: str, every: float, clock: Clock) -> None:
        check_outputs([path], [])
        self.path, self.every, self.clock = path, every, clock
        self.heading = {"format": FORMAT, "rankfill": __version__, "run": run}
        self.tape, self.seconds = self._read() if path.exists() else (Tape([], {}, 0), 0.0)
        self.due = self.seconds + every

    def _read(self) -> tuple[Tape, float]:
        try:
            with zipfile.ZipFile(self.path) as zipped:
                archive = Archive(zipped)
                if archive.index["format"] != FORMAT:
                    raise ValueError("it is of another format")
                stored: Any = self.heading.items() <= archive.index.items() and archive.contents()
        except (*FAULTS, OSError, TypeError) as error:
            raise InputError(
                f"{self.path} is damaged, or is no checkpoint ({error}). Choose another name."
            ) from None
        if not stored:
            raise InputError(
                f"{self.path} is the checkpoint of a fit with other data or settings, or of "
                "another "
                "version of rankfill. Delete it, or choose another name."
            )
        entries = [stored["entries"][a:b].tobytes() for a, b in pairwise(stored["ends"])]
        arrays = {int(number): array for number, array in stored["arrays"].items()}
        return Tape(entries, arrays, stored["array_count"]), stored["seconds"]

    def write_if_due(self) -> None:
        """To be called between steps."""
        if self.tape.is_replaying:
            return
        self.clock.advance_to(self.seconds)
        if (started := self.clock.seconds()) < self.due:
            return
        entries, arrays, count = self.tape.contents()
        contents = self.heading | {
            "seconds": started,
            "entries": np.frombuffer(b"".join(entries), np.uint8),
            "ends": np.cumsum([0, *map(len, entries)]),
            "arrays": {str(number): array for number, array in arrays.items()},
            "array_count": count,
        }
        with replacing(self.path) as file:
            write_archive(file, contents)
        spent = self.clock.seconds() - started
        self.due = self.every and started + max(self.every, _WORK_PER_WRITE * spent)
