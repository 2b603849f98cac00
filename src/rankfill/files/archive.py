"""A zip of one JSON index and the arrays that it names. Nothing in it is pickled."""

import json
import zipfile
from typing import Any, BinaryIO

import numpy as np

_INDEX, _ARRAY = "model.json", "$array"


def write_archive(file: BinaryIO, contents: dict[str, Any]) -> None:
    with zipfile.ZipFile(file, "w") as archive:

        def stored(value: Any, name: str) -> Any:
            if isinstance(value, np.ndarray):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, value, allow_pickle=False)
                return {_ARRAY: f"{name}.npy"}
            if hasattr(value, "pieces"):  # a vector on a cluster, which passes through in pieces
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    header = {
                        "descr": value.dtype.str,
                        "fortran_order": False,
                        "shape": (len(value),),
                    }
                    np.lib.format.write_array_header_1_0(member, header)
                    for piece in value.pieces():
                        member.write(piece.data.cast("B"))
                return {_ARRAY: f"{name}.npy"}
            if isinstance(value, dict):
                return {
                    key: stored(each, f"{name}/{key}".lstrip("/")) for key, each in value.items()
                }
            if isinstance(value, list) and value and isinstance(value[0], dict):
                return [stored(each, f"{name}/{k}") for k, each in enumerate(value)]
            return value

        index = json.dumps(stored(contents, ""), default=lambda number: number.item())
        archive.writestr(zipfile.ZipInfo(_INDEX), index, zipfile.ZIP_DEFLATED)


class Archive:
    def __init__(self, zipped: zipfile.ZipFile) -> None:
        self.zipped, self.index = zipped, json.loads(zipped.read(_INDEX))

    def contents(self) -> Any:
        """The index with its arrays in place."""
        from rankfill.files.arrays import read_array

        def resolved(value: Any) -> Any:
            if isinstance(value, dict) and _ARRAY in value:
                with self.zipped.open(value[_ARRAY]) as member:
                    array = read_array(member)
                    member.read()  # the checksum is tested at the end
                return array
            if isinstance(value, dict):
                return {key: resolved(each) for key, each in value.items()}
            if isinstance(value, list) and value and isinstance(value[0], dict):
                return list(map(resolved, value))
            return value

        return resolved(self.index)
