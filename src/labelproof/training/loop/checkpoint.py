"""Everything that training changes, kept so that an epoch can be undone and a run resumed."""

import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from labelproof._util.errors import warn
from labelproof._util.files import FORMAT, output_file

SECONDS_BETWEEN_SAVES = 5.0

Snapshot = dict[str, Tensor]


def snapshot(tensors: Iterable[tuple[str, Tensor]]) -> Snapshot:
    packed = torch.contiguous_format
    return {name: tensor.detach().clone(memory_format=packed) for name, tensor in tensors}


@torch.no_grad()
def restore(tensors: Iterable[tuple[str, Tensor]], saved: Snapshot) -> None:
    for name, tensor in tensors:
        tensor.copy_(saved[name])


class Checkpoints(NamedTuple):
    """A run's `own`, and the one from before VMR starts, which is `shared` with other runs."""

    own: "Checkpoint | None" = None
    shared: "Checkpoint | None" = None


class Checkpoint:
    """One file in `folder`, which only a run with the same `settings` will read."""

    def __init__(self, folder: Path, settings: str) -> None:
        self._path = Path(folder) / "checkpoint.safetensors"
        self._header = {"format": str(FORMAT), "settings": settings}
        self._saved_at = time.monotonic()

    def read(self) -> tuple[dict[str, Any], Snapshot] | None:
        # A kill during a save leaves its temporary file behind.
        for part in self._path.parent.glob(f".*.{self._path.name}"):
            part.unlink()
        if not self._path.exists():
            return None
        try:
            with safe_open(self._path, "pt") as file:
                header = file.metadata() or {}
                if self._header.items() <= header.items():
                    tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
                    return json.loads(header["tally"]), tensors
            cause = "is from a run with other data or settings"
        except SafetensorError:
            cause = "is damaged"
        warn(f"The checkpoint {self._path} {cause}, so training starts from the beginning.")
        return None

    def write_if_due(self, tally: dict[str, Any], tensors: Snapshot) -> None:
        if time.monotonic() - self._saved_at >= SECONDS_BETWEEN_SAVES:
            self.write(tally, tensors)

    def write(self, tally: dict[str, Any], tensors: Snapshot) -> None:
        with output_file(self._path) as part:
            save_file(tensors, part, self._header | {"tally": json.dumps(tally)})
        self._saved_at = time.monotonic()
