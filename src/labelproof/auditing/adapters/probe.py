"""Logits, features and ODIN scores of anyone's module, which is left as it was found."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from labelproof._util.errors import InputError, out_of_memory
from labelproof._util.progress import track
from labelproof.auditing.adapters.layers import Inputs, Tap, take
from labelproof.auditing.adapters.odin import STEP, NoGradient, perturbed_doubt
from labelproof.nn.classifier import OWN, Classifier
from labelproof.nn.device import exact_convolutions, image_layout, moved, pick_device
from labelproof.nn.infer import rows_per_pass
from labelproof.nn.inputs import as_batch
from labelproof.nn.randomness import borrowed_global_state

_IMAGES_PER_PASS, _VECTORS_PER_PASS = 32, 1024
_CPU_NUMBERS_PER_PASS = 4 * 3 * 224**2  # a gradient keeps every layer of each image in memory


@dataclass(frozen=True, eq=False)
class Batch:
    """`std` holds the deviations that the inputs' channels were divided by, if they were."""

    inputs: Inputs
    y: np.ndarray | None = None
    std: tuple[float, ...] | None = None


class Probe:
    """Runs a module on one set after another. `no_odin` says why ODIN is missing, if it is."""

    def __init__(self, module: nn.Module, layer: str | nn.Module | None, device: str) -> None:
        self._tap = Tap(module, layer)
        self._device = _device_of(module) if device == "auto" else pick_device(device)
        if self._device != _device_of(module):
            self._tap = copy.deepcopy(self._tap)
            moved(self._tap.module, self._device)
        self.no_odin: str | None = None

    def run(
        self, batches: Iterable[Batch], name: str, odin: bool, check: Callable[[int], None]
    ) -> dict[str, np.ndarray]:
        """Arrays named as in a file of saved outputs. `check` gets the first logits' width."""
        parts: dict[str, list[np.ndarray]] = defaultdict(list)
        with frozen(self._tap.module):
            for found in (one for batch in batches for one in self._one(batch, name, odin)):
                if not parts and "logits" in found:
                    check(found["logits"].shape[1])
                for key, values in found.items():
                    parts[key].append(values)
        if not parts:
            raise InputError(
                f"{name} has no rows. If it is a generator that was used up, pass a new one."
            )
        if self.no_odin:
            parts.pop("odin", None)
        arrays = {key: np.concatenate(values) for key, values in parts.items()}
        if (head := self._tap.head) is not None and "features" in arrays:
            arrays["weight"] = _array(head.weight)
            arrays |= {} if head.bias is None else {"bias": _array(head.bias)}
        return arrays

    def _one(self, batch: Batch, name: str, odin: bool) -> Iterator[dict[str, np.ndarray]]:
        """In parts, since a loader's batch may be too large for ODIN's backward pass."""
        inputs = self._placed(batch.inputs)
        first = next(iter(inputs.values())) if isinstance(inputs, Mapping) else inputs
        size = _images_per_pass(first) if odin and first.ndim > 2 else len(first)
        for start in range(0, len(first), size):
            rows = list(range(len(first))[start : start + size])
            # Never one row alone: a module that calls squeeze() would lose the batch's axis.
            found = self._outputs(
                inputs, rows * 2 if len(rows) == 1 else rows, batch.std, name, odin
            )
            yield {key: values[: len(rows)] for key, values in found.items()}
        if batch.y is not None:
            yield {"y": batch.y}

    def _outputs(
        self, inputs: Inputs, rows: list[int], std: tuple[float, ...] | None, name: str, odin: bool
    ) -> dict[str, np.ndarray]:
        # On copies, so that a module which works in place cannot change the user's rows.
        try:
            if odin and not self.no_odin:
                try:
                    return self._with_odin(take(inputs, rows), std)
                except NoGradient as reason:
                    self.no_odin = str(reason)
            with torch.no_grad():
                return _named(*self._tap(take(inputs, rows)))
        except InputError:
            raise
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            if out_of_memory(error):
                raise
            raise InputError(
                f"The model cannot take a batch of {name} ({_described(inputs)}): {error}. "
                "Give inputs of the shape and type that it was trained on."
            ) from error

    def _with_odin(self, inputs: Inputs, std: tuple[float, ...] | None) -> dict[str, np.ndarray]:
        """ODIN's first pass gives the plain outputs too."""
        named = inputs if isinstance(inputs, Mapping) else {"": inputs}
        keys = [key for key, value in named.items() if value.is_floating_point()]
        if len(keys) != 1:
            raise NoGradient("It perturbs the input, which must be one tensor of real numbers.")
        found: dict[str, np.ndarray] = {}

        def forward(x: torch.Tensor) -> torch.Tensor:
            logits, features = self._tap({**named, keys[0]: x.clone()} if keys[0] else x.clone())
            if not found:
                found.update(_named(logits, features))
            return logits

        x = named[keys[0]]
        step = STEP / x.new_tensor(std or 1.0).view(-1, *[1] * (x.ndim - 2))
        found["odin"] = perturbed_doubt(forward, x, step)
        return found

    def _placed(self, inputs: Inputs) -> Inputs:
        floats = (p.dtype for p in self._tap.module.parameters() if p.is_floating_point())
        dtype = next(floats, torch.float32)

        def place(x: torch.Tensor) -> torch.Tensor:
            if image_layout(self._device) == torch.contiguous_format:
                x = x.contiguous()
            return x.to(self._device, dtype if x.is_floating_point() else x.dtype)

        if isinstance(inputs, Mapping):
            return {key: place(value) for key, value in inputs.items()}
        return place(inputs)


def odin_scores(net: nn.Module, x: np.ndarray, device: torch.device | str = "auto") -> np.ndarray:
    """ODIN (n,) of one of our nets. They scale images themselves, so the step is in pixels."""
    device = pick_device(device)
    net = net if _device_of(net) == device else moved(copy.deepcopy(net), device)
    size = min(rows_per_pass(x.shape[1:], device), _VECTORS_PER_PASS)
    # The rows are copied only for a module of the user's, which may work in place on them.
    own = any(
        part.blueprint and part.blueprint.name == OWN
        for part in net.modules()
        if isinstance(part, Classifier)
    )
    forward = (lambda rows: net(rows.clone())) if own else net
    with frozen(net):
        starts = track(range(0, len(x), size), "ODIN")
        return np.concatenate(
            [perturbed_doubt(forward, as_batch(x[at : at + size], device), STEP) for at in starts]
        )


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


def _images_per_pass(images: torch.Tensor) -> int:
    if not images.is_cpu:
        return _IMAGES_PER_PASS
    return min(max(2, _CPU_NUMBERS_PER_PASS // images.shape[1:].numel()), _IMAGES_PER_PASS)


def _device_of(module: nn.Module) -> torch.device:
    return next((parameter.device for parameter in module.parameters()), torch.device("cpu"))


def _named(logits: torch.Tensor, features: torch.Tensor | None) -> dict[str, np.ndarray]:
    return {"logits": _array(logits)} | ({} if features is None else {"features": _array(features)})


def _array(values: torch.Tensor) -> np.ndarray:
    dtype = torch.float64 if values.dtype == torch.float64 else torch.float32
    return values.detach().to("cpu", dtype, copy=True).numpy()


def _described(inputs: Inputs) -> str:
    if isinstance(inputs, Mapping):
        return ", ".join(f"{key}: {_described(value)}" for key, value in inputs.items())
    return f"{str(inputs.dtype).removeprefix('torch.')} of shape {tuple(inputs.shape)}"
