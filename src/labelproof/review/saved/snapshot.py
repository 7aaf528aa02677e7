"""review.npz: what `review` and `export` need to take up a run, with no model and no scoring."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from labelproof._util.errors import InputError
from labelproof._util.files import PathLike
from labelproof.io.dataset import Columns, Dataset
from labelproof.io.npz import read_arrays
from labelproof.labels.annotations import Annotations, Votes
from labelproof.review.saved import packing
from labelproof.review.saved.identity import Identity
from labelproof.review.saved.kept_rows import keep_rows, kept_inputs
from labelproof.review.saved.origin import Origin

FORMAT = 1
_SAID, _VOTES = ("given", "answers", "dropped", "spot_order"), ("rows", "annotators", "labels")
_EXTRAS = "copy_of", "outlier", "picks"


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`annotations` holds the answers that the run knew at `time`, and `posterior` rests on none.

    `vectors` are a sketch. As read from disk, `data` has inputs only if they came from memory, and
    `whole` says that the inputs can be had as one array. `picks` are positions that `next` chose.
    `read_answers` says that the run was given its own place's answers as corrections.
    """

    origin: Origin
    data: Dataset
    identity: Identity
    annotations: Annotations
    time: float
    table_sha256: str
    posterior: np.ndarray | None = None
    vectors: np.ndarray | None = None
    copy_of: np.ndarray | None = None
    outlier: np.ndarray | None = None
    picks: np.ndarray | None = None
    whole: bool = False
    read_answers: bool = False

    @property
    def export_name(self) -> str:
        """A name for the corrected file, which ends as it must."""
        if (path := self.origin.path) is None:
            return "corrected.npz" if self.whole else "corrected.csv"
        if path.is_dir():
            return f"{path.name}.corrected.csv"
        plain = Path(path.name.removesuffix(".gz"))
        return f"{plain.stem}.corrected{plain.suffix}"

    def write(self, path: Path, home: Path) -> None:
        """`home` is the folder where the file will lie in the end."""
        data, annotations = self.data, self.annotations
        kept, inputs = keep_rows(data) if self.origin.source is None else (None, {})
        arrays: dict[str, Any] = {"rows": data.rows, "content": self.identity.content, **inputs}
        arrays |= {name: _narrow(getattr(annotations, name)) for name in _SAID}
        arrays |= {n: _narrow(one) for n in _EXTRAS if (one := getattr(self, n)) is not None}
        if data.ids is not None:
            arrays["ids"] = packing.pack_texts(map(str, data.ids))
        if annotations.votes is not None:
            arrays |= {f"vote_{name}": _narrow(getattr(annotations.votes, name)) for name in _VOTES}
        if self.posterior is not None:
            arrays["posterior"] = packing.Packed(self.posterior, packing.pack_probabilities)
        if self.vectors is not None:
            arrays["sketch"] = self.vectors
        about = {
            "format": FORMAT,
            "name": data.name,
            "time": self.time,
            "classes": data.classes,
            "annotators": annotations.votes and annotations.votes.names,
            "origin": self.origin.state(home),
            "parts": self.identity.parts,
            "table_sha256": self.table_sha256,
            "read_answers": self.read_answers,
            "kept": kept,
            "whole": kept.pop("whole", False) if kept else isinstance(data.x, np.ndarray),
        }
        text = np.frombuffer(json.dumps(about, default=lambda one: one.item()).encode(), np.uint8)
        packing.write_arrays(path, {"about": text, **arrays})

    @classmethod
    def read(cls, path: Path, moved: PathLike | None = None) -> "Snapshot":
        """`moved` is the data's place, if that is not where it was."""
        again = "Run `check`, `train` or `next` again, to the same place. Your answers are kept."
        try:
            arrays = read_arrays(path)
            about = json.loads(arrays.pop("about").tobytes())
            if about["format"] <= FORMAT:
                read = cls._from(about, arrays, path.parent)
                return read if moved is None else replace(read, origin=read.origin.moved_to(moved))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged, or is not labelproof's. {again}") from error
        raise InputError(
            f"{path} has format {about['format']}, and this labelproof reads up to {FORMAT}. "
            "Upgrade labelproof."
        )

    @classmethod
    def _from(cls, about: dict[str, Any], arrays: dict[str, np.ndarray], home: Path) -> "Snapshot":
        origin, kept, rows = Origin.from_state(about["origin"], home), about["kept"], arrays["rows"]
        votes = None
        if about["annotators"] is not None:
            cast = {name: _wide(arrays[f"vote_{name}"]) for name in _VOTES}
            votes = Votes(**cast, names=tuple(about["annotators"]))
        annotations = Annotations(**{name: _wide(arrays[name]) for name in _SAID}, votes=votes)
        ids = packing.unpack_texts(arrays["ids"]) if "ids" in arrays else None
        nothing = np.empty((len(rows), 0), np.float32)
        data = Dataset(
            about["name"], nothing, annotations.given, tuple(about["classes"]), rows, ids=ids
        )
        if kept is not None:
            columns, dates = Columns.of(text=kept.get("text")), kept.get("dates", {})
            data = replace(
                data, x=kept_inputs(kept, arrays, len(rows)), columns=columns, dates=dates
            )
        posterior, vectors = arrays.get("posterior"), arrays.get("sketch")
        return cls(
            origin,
            data,
            Identity(rows, arrays["content"], tuple(about["parts"]), origin.file),
            annotations,
            about["time"],
            about["table_sha256"],
            None if posterior is None else packing.unpack_probabilities(posterior),
            None if vectors is None else vectors.astype(np.float32),
            whole=about["whole"],
            read_answers=about["read_answers"],
            **{name: _wide(arrays[name]) for name in _EXTRAS if name in arrays},
        )


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _narrow(values: np.ndarray) -> np.ndarray:
    return values if values.dtype == bool else values.astype(np.int32)


def _wide(values: np.ndarray) -> np.ndarray:
    return values if values.dtype == bool else values.astype(np.int64)
