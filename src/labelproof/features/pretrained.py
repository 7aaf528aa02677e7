"""Running a pretrained model: in PyTorch, or in 8 bits on ONNX Runtime.

The precision is chosen once and saved with a model. No row's vector depends on its batch.
"""

import hashlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from labelproof._util.blocks import unit
from labelproof._util.cache import cache_path, caching
from labelproof._util.errors import InputError, needs_extra, out_of_memory, warn
from labelproof._util.files import output_file
from labelproof.features.hub import Checkpoint
from labelproof.nn.device import has_bfloat16, pick_device

INT8 = "int8"
PRECISIONS = INT8, "bfloat16", "float32"
# Under this many weights in matrix products, 8 bits gain nothing. Over it, ONNX needs files.
WORTH_QUANTISING, MIN_COSINE = range(2_000_000, 400_000_000), 0.9

# Loading changes settings of the whole process for a while, and tokenising those of the tokenizer.
LOCK = threading.RLock()


def split_precision(name: str) -> tuple[str, str | None]:
    """From NAME or NAME:PRECISION."""
    model, _, precision = name.rpartition(":")
    return (model, precision) if model and precision in PRECISIONS else (name, None)


@dataclass(frozen=True, kw_only=True)
class Pretrained(ABC):
    """A model of images or of text. A `precision` of None is the device's fastest in PyTorch."""

    checkpoint: Checkpoint
    precision: str | None
    device: str

    @abstractmethod
    def _load(self, dtype: str) -> torch.nn.Module:
        """The net from stacked inputs to vectors, on the CPU."""

    @abstractmethod
    def _probes(self) -> list[np.ndarray]:
        """A few typical inputs."""

    @property
    @abstractmethod
    def _input_size(self) -> str:
        """What else the vectors depend on."""

    def _with_default_precision(self) -> Self:
        """8 bits on a CPU, if they suit the model, and otherwise the device's own precision."""
        small = replace(self, precision=INT8)
        with LOCK:
            if self.precision is None and self._device.type == "cpu" and small._suits_int8():
                return small
        return replace(self, precision=self._precision)

    def _run(self, rows: Sequence[np.ndarray], values_per_call: int) -> np.ndarray:
        """Vectors (n, d). Only rows of one size share a call, so that none needs padding."""
        calls = []
        for size, places in pd.Series(rows).groupby([row.size for row in rows]).indices.items():
            step = max(1, values_per_call // size)
            calls += np.split(places, range(step, len(places), step))
        batches = [np.stack([rows[at] for at in call]) for call in calls]
        with LOCK:
            net = self._net
        if self.precision == INT8:
            vectors = _run_session(net, batches)
        else:
            with torch.inference_mode():
                vectors = np.vstack([net(torch.tensor(x).to(self._device)).cpu() for x in batches])
        return vectors[np.argsort(np.concatenate(calls))]

    @cached_property
    def _net(self) -> Any:
        if self.precision != INT8:
            return self._load(self._precision).to(self._device)
        with suppress(InputError), self._in_onnx():  # the cached graph may be absent or damaged
            return _session(self._graph_file.read_bytes())
        return _session(self._quantise(self._load("float32"))[0])

    def _suits_int8(self) -> bool:
        """Whether 8 bits are faster, and keep the vectors close. Only such a graph is cached."""
        with suppress(OSError):
            return bool(self._graph_file.stat())
        net = self._load("float32")
        linear = (layer for layer in net.modules() if isinstance(layer, torch.nn.Linear))
        if sum(layer.weight.numel() for layer in linear) not in WORTH_QUANTISING:
            return False
        with torch.no_grad():
            exact = np.vstack([net(torch.tensor(row[None])) for row in self._probes()])
        try:
            graph, found = self._quantise(net)
        except InputError as error:  # Only trying shows which, such as Longformer, cannot.
            warn(f"{error} This run uses PyTorch, which is slower.")
            return False
        centre = exact.mean(axis=0)  # since some models put every input in one narrow cone
        cosines = np.vecdot(unit(found - centre), unit(exact - centre))
        if (close := cosines.mean() >= MIN_COSINE) and caching():
            with output_file(self._graph_file) as part:
                part.write_bytes(graph)
        return close

    def _quantise(self, net: torch.nn.Module) -> tuple[bytes, np.ndarray]:
        """The 8-bit graph, and its vectors for the probes. Some graphs fail only when run."""
        probes = self._probes()
        with self._in_onnx():
            from labelproof.features.quantise import quantise

            graph = quantise(net, probes[0])
            return graph, _run_session(_session(graph), [row[None] for row in probes])

    @contextmanager
    def _in_onnx(self) -> Iterator[None]:
        """The exporter and the runtime raise errors that share no class."""
        name = self.checkpoint.location
        with needs_extra("pretrained", f"In 8 bits, the encoder {name}"):
            try:
                yield
            except Exception as error:
                if out_of_memory(error) or isinstance(error, ModuleNotFoundError):
                    raise
                cause = str(error).strip().partition("\n")[0]
                raise InputError(
                    f"The encoder {name} cannot be converted to 8 bits ({cause}). Try other "
                    f"versions of torch and onnx, or train with {name}:float32."
                ) from error

    @cached_property
    def _device(self) -> torch.device:
        return pick_device(self.device)

    @property
    def _precision(self) -> str:
        return self.precision or ("bfloat16" if has_bfloat16(self._device) else "float32")

    @property
    def _key(self) -> str:
        source = "folder" if self.checkpoint.local else self.checkpoint.location
        return f"{source} {self.checkpoint.revision} {self._input_size} torch.{self._precision}"

    @property
    def _graph_file(self) -> Path:
        return cache_path("encoders") / f"{hashlib.sha256(self._key.encode()).hexdigest()}.onnx"


def _session(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    slow = ["SkipLayerNormFusion"]  # it takes thrice as long as the nodes that it replaces
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=slow
    )


def _run_session(session: Any, batches: list[np.ndarray]) -> np.ndarray:
    """One thread to a call, so that no vector depends on the number of threads."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return np.vstack(list(pool.map(lambda x: session.run(None, {"input": x})[0], batches)))
