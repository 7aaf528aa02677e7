"""Logits, features and ODIN scores of any module, which is left as it was found."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from labelproof._util.errors import InputError, out_of_memory
from labelproof._util.progress import track
from labelproof.auditing.adapters.hooks import FeatureExtractor, Inputs
from labelproof.auditing.score import Unavailable
from labelproof.auditing.scores.logits import ODIN_TEMPERATURE
from labelproof.auditing.scores.softmax import log_odds_against
from labelproof.nn.device import exact_convolutions, image_layout, moved, pick_device
from labelproof.nn.inputs import as_batch
from labelproof.nn.randomness import borrowed_global_state

ODIN_STEP = 0.0014

Batch = tuple[Inputs, np.ndarray | None]
"""Inputs, and their labels if they came with any."""


class Probe:
    """Runs a module on one set after another. `no_odin` says why ODIN is missing, if it is.

    `std` holds the deviations that the inputs' channels were divided by, which scale ODIN's step.
    """

    def __init__(
        self, module: nn.Module, layer: str | nn.Module | None, device: str, std: Iterable[float]
    ) -> None:
        self._extract, self._std = FeatureExtractor(module, layer), list(std)
        if device != "auto" and pick_device(device) != _device_of(module):
            self._extract = copy.deepcopy(self._extract)
            moved(self._extract.module, pick_device(device))
        self.no_odin: str | None = None

    def run(
        self, batches: Iterable[Batch], name: str, odin: bool, check: Callable[[int], None]
    ) -> dict[str, np.ndarray]:
        """Arrays named as in a file of saved outputs. `check` gets the first logits' width."""
        parts: dict[str, list[np.ndarray]] = defaultdict(list)
        with frozen(self._extract.module):
            for inputs, y in batches:
                first = next(iter(inputs.values()))
                size = _rows_per_pass(first) if odin else len(first)
                for rows in torch.arange(len(first)).split(size):
                    for key, values in self._outputs(inputs, rows, name, odin).items():
                        parts[key].append(values)
                    if len(parts["logits"]) == 1:
                        check(parts["logits"][0].shape[1])
                if y is not None:
                    parts["y"].append(y)
        if not parts:
            raise InputError(f"{name} has no rows. If it is a used-up generator, pass a new one.")
        if self.no_odin:
            parts.pop("odin", None)
        arrays = {key: np.concatenate(values) for key, values in parts.items()}
        head = {key: getattr(self._extract.head, key, None) for key in ("weight", "bias")}
        return arrays | {key: _array(one) for key, one in head.items() if one is not None}

    def _outputs(
        self, batch: Inputs, rows: torch.Tensor, name: str, odin: bool
    ) -> dict[str, np.ndarray]:
        # Never one row alone: a module that calls squeeze() would lose the batch's axis.
        padded = rows.expand(max(2, len(rows)))
        inputs = {key: self._placed(x[padded]) for key, x in batch.items()}
        try:
            with torch.no_grad():
                logits, features = self._extract(inputs)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            if isinstance(error, InputError) or out_of_memory(error):
                raise
            given = ", ".join(f"{x.dtype} of shape {tuple(x.shape)}" for x in inputs.values())
            raise InputError(
                f"The model cannot take a batch of {name} ({given}): {error}. "
                "Give inputs of the shape and type that it was trained on."
            ) from error
        found = {"logits": _array(logits)}
        if features is not None:
            found["features"] = _array(features)
        if odin and not self.no_odin:
            try:
                found["odin"] = self._odin(inputs)
            except Unavailable as reason:
                self.no_odin = str(reason)
        return {key: values[: len(rows)] for key, values in found.items()}

    def _odin(self, inputs: Inputs) -> np.ndarray:
        floats = [(key, x) for key, x in inputs.items() if x.is_floating_point()]
        if len(floats) != 1:
            raise Unavailable("It perturbs the input, which must be one tensor of real numbers.")
        ((key, x),) = floats
        step = ODIN_STEP / x.new_tensor(self._std).view(-1, *[1] * (x.ndim - 2))
        return odin(lambda moved_x: self._extract(inputs | {key: moved_x})[0], x, step)

    def _placed(self, x: torch.Tensor) -> torch.Tensor:
        """The input on the module's device, in its precision."""
        device, weights = _device_of(self._extract.module), self._extract.module.parameters()
        dtype = next((p.dtype for p in weights if p.is_floating_point()), torch.float32)
        if image_layout(device) == torch.contiguous_format:
            x = x.contiguous()
        return x.to(device, dtype if x.is_floating_point() else x.dtype)


def odin(
    forward: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor, step: torch.Tensor | float
) -> np.ndarray:
    """ln((1 - c) / c) at temperature 1000, after a step that raises c (Liang et al., 2018)."""

    def logits(x: torch.Tensor) -> torch.Tensor:
        z = forward(x.clone())  # the module may work in place
        return z if z.shape[1] > 1 else torch.cat([-z, z], dim=1) / 2

    try:
        with torch.enable_grad():
            z = logits(x := x.detach().requires_grad_()).float() / ODIN_TEMPERATURE
            loss = nn.functional.cross_entropy(z, z.argmax(dim=1), reduction="sum")
            # Only the sign is used. Undoing the temperature keeps half precision from underflow.
            (gradient,) = torch.autograd.grad(loss * ODIN_TEMPERATURE, x)
    except RuntimeError as error:
        if out_of_memory(error):
            raise
        cause = str(error).partition("\n")[0]
        raise Unavailable(f"The model gives no gradient for its input ({cause}).") from error
    with torch.no_grad():
        return log_odds_against(_array(logits(x - step * gradient.sign())), ODIN_TEMPERATURE)


def odin_scores(net: nn.Module, x: np.ndarray, device: torch.device | str = "auto") -> np.ndarray:
    """ODIN (n,) of one of our nets. They scale images themselves, so the step is in pixels."""
    device = pick_device(device)
    net = net if _device_of(net) == device else moved(copy.deepcopy(net), device)
    size = _rows_per_pass(as_batch(x[:1], device))
    with frozen(net):
        batches = (x[start : start + size] for start in track(range(0, len(x), size), "ODIN"))
        return np.concatenate([odin(net, as_batch(rows, device), ODIN_STEP) for rows in batches])


@contextmanager
def frozen(module: nn.Module) -> Iterator[None]:
    """Eval mode inside the block. Modes, buffers and the random state come back after it."""
    modes = {part: part.training for part in module.modules()}
    buffers = [
        (part, name, buffer, buffer.clone())
        for part in modes
        for name, buffer in part.named_buffers(recurse=False)
    ]
    device = _device_of(module)
    with borrowed_global_state(0, device), exact_convolutions(device), torch.inference_mode(False):
        try:
            module.eval()
            yield
        finally:
            for part, training in modes.items():
                part.train(training)  # parents come first, so each part has the last word
            for part, name, buffer, before in buffers:
                setattr(part, name, buffer)
                if buffer.shape == before.shape and not torch.equal(buffer, before):
                    buffer.detach().copy_(before)


def _rows_per_pass(x: torch.Tensor) -> int:
    """Few images at once, and fewer on a CPU, since a gradient keeps every layer in memory."""
    if x.ndim <= 2:
        return 1024
    return min(max(2, 4 * 3 * 224**2 // x.shape[1:].numel()), 32) if x.is_cpu else 32


def _device_of(module: nn.Module) -> torch.device:
    return next((parameter.device for parameter in module.parameters()), torch.device("cpu"))


def _array(values: torch.Tensor) -> np.ndarray:
    dtype = torch.float64 if values.dtype == torch.float64 else torch.float32
    return values.detach().to("cpu", dtype, copy=True).numpy()
