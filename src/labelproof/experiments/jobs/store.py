"""Finished cells on disk: one .npz each, written whole or not at all, and never pickled."""

import json
import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from labelproof._util.files import FORMAT, output_file
from labelproof.experiments.jobs.cells import Cell, Outcome

_RECORD = "record.json"


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def sweep(self) -> None:
        """Remove what a killed run left half written."""
        for part in self._folder.glob(".*.npz"):
            part.unlink()

    def save(self, cell: Cell, outcome: Outcome) -> None:
        """Raises TypeError for a result that is not JSON values and arrays."""
        arrays = {k: v for k, v in outcome.result.items() if isinstance(v, np.ndarray)}
        record = {
            "format": FORMAT,
            "settings": dict(cell.settings),
            "values": {k: v for k, v in outcome.result.items() if k not in arrays},
            "seconds": outcome.seconds,
            "cpu_seconds": outcome.cpu_seconds,
            "notes": outcome.notes,
        }
        text = json.dumps(record, default=np.generic.item)
        arrays[_RECORD] = np.frombuffer(text.encode(), np.uint8)
        if any(array.dtype.hasobject for array in arrays.values()):
            raise TypeError("an array of objects cannot be stored")
        with output_file(self._path(cell)) as part:
            np.savez_compressed(part, **arrays)  # type: ignore[arg-type]

    def load(self, cell: Cell) -> Outcome | None:
        """None if the cell has not finished, or its file was damaged: either way it runs again."""
        try:
            with self._path(cell).open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            record = json.loads(arrays.pop(_RECORD).tobytes())
            result, notes = record["values"] | arrays, tuple(record["notes"])
            return Outcome(result, record["seconds"], notes, cpu_seconds=record.get("cpu_seconds"))
        except (FileNotFoundError, BadZipFile, zlib.error, EOFError, KeyError, ValueError):
            return None

    def _path(self, cell: Cell) -> Path:
        return self._folder / f"{cell.key}.npz"
