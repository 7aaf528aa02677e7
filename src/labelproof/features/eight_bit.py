"""A pretrained model on ONNX Runtime, with its large matrix products in 8-bit integers."""

import hashlib
import logging
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn

from labelproof._util.blocks import unit
from labelproof._util.cache import cache_path, caching
from labelproof._util.errors import InputError, out_of_memory
from labelproof._util.files import output_file
from labelproof.features.threads import in_threads

# Under this many weights in matrix products there is nothing to gain. Over it, ONNX needs files.
WORTHWHILE = range(2_000_000, 400_000_000)
LEAST_COSINE = 0.9
_INPUT = "input"
_TOKENS_A_CALL = 256  # enough to pay for reading the weights, and few enough for the CPU's cache


class Unsuited(Exception):
    """The model is better left to PyTorch. The message says why."""


@dataclass(frozen=True)
class Tracing:
    """`features` calls `model` on rows of one shape. `exact` is what it gives on `probes`."""

    model: nn.Module
    features: Callable[[Tensor], Tensor]
    probes: Sequence[np.ndarray]
    exact: Callable[[], np.ndarray]


class EightBit:
    """No row's vector depends on its neighbours in a file, or on the number of threads.

    An image fills a call by itself. Texts share one with others of the same length.
    """

    def __init__(self, graph: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(
            graph,
            options,
            ["CPUExecutionProvider"],
            disabled_optimizers=["SkipLayerNormFusion"],  # thrice as slow as the nodes it replaces
        )
        self._shares_calls = self._session.get_inputs()[0].shape[0] != 1

    @classmethod
    def of(cls, key: str, tracing: Callable[[], Tracing], *, chosen: bool) -> "EightBit":
        """From the cache, or else converted. Unless `chosen` already, it may prove `Unsuited`."""
        import_module("onnxruntime")
        path = cache_path("encoders") / f"{hashlib.sha256(key.encode()).hexdigest()}.onnx"
        with suppress(Unsuited), _as_unsuited():  # absent or damaged
            return cls(path.read_bytes())
        import_module("onnx")
        traced = tracing()
        linear = (one for one in traced.model.modules() if isinstance(one, nn.Linear))
        worthwhile = sum(layer.weight.numel() for layer in linear) in WORTHWHILE
        if not worthwhile and not chosen:
            raise Unsuited("it has too few or too many weights in matrix products")
        exact = traced.exact()
        with _as_unsuited():
            model = cls(graph := _converted(traced))
            faithful = _centred_cosine(model(traced.probes), exact) >= LEAST_COSINE
        if not faithful and not chosen:
            raise Unsuited("8 bits change its vectors too much")
        if worthwhile and faithful and caching():
            with output_file(path) as part:
                part.write_bytes(graph)
        return model

    def __call__(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        def run(call: list[int]) -> np.ndarray:
            return self._session.run(None, {_INPUT: np.array([rows[at] for at in call])})[0]

        calls = _calls(rows) if self._shares_calls else [[at] for at in range(len(rows))]
        return np.concatenate(in_threads(run, calls))[np.argsort(np.concatenate(calls))]


def _calls(texts: Sequence[np.ndarray]) -> list[list[int]]:
    """The places of the texts that go together. None needs padding."""
    alike = defaultdict(list)
    for at, tokens in enumerate(texts):
        alike[len(tokens)].append(at)
    calls = []
    for length, places in alike.items():
        most = max(1, _TOKENS_A_CALL // length)
        calls += [places[start : start + most] for start in range(0, len(places), most)]
    return calls


class _Traced(nn.Module):
    def __init__(self, traced: Tracing) -> None:
        super().__init__()
        self.model, self.features = traced.model, traced.features

    def forward(self, rows: Tensor) -> Tensor:
        return self.features(rows)


def _converted(traced: Tracing) -> bytes:
    from labelproof.features.quantise import scaled_by_call, scaled_by_token

    texts = traced.probes[0].ndim == 1
    with TemporaryDirectory() as scratch, _hushed(), torch.no_grad():
        torch.onnx.export(
            _Traced(traced).eval(),
            (torch.tensor(np.array([traced.probes[0]] * (2 if texts else 1))),),
            path := Path(scratch, "float32.onnx"),
            dynamo=False,
            input_names=[_INPUT],
            dynamic_axes={_INPUT: {0: "texts", 1: "tokens"}} if texts else None,
            opset_version=20,
        )
        return scaled_by_token(path) if texts else scaled_by_call(path)


def _centred_cosine(found: np.ndarray, exact: np.ndarray) -> float:
    """About the probes' mean, since some models put every input in one narrow cone."""
    centre = exact.mean(axis=0)
    return float(np.vecdot(unit(found - centre), unit(exact - centre)).mean())


@contextmanager
def _as_unsuited() -> Iterator[None]:
    """The exporter, the quantiser and the runtime share no class of error."""
    try:
        yield
    except Exception as error:
        if out_of_memory(error) or isinstance(error, InputError):
            raise
        raise Unsuited(str(error).strip().partition("\n")[0]) from error


@contextmanager
def _hushed() -> Iterator[None]:
    """The quantiser advises through the root logger, and gives it a handler if it has none."""
    logging.root.addHandler(handler := logging.NullHandler())
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.removeHandler(handler)
