"""ODIN, the one score that runs the model again."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from labelproof._util.errors import out_of_memory

TEMPERATURE, STEP = 1000.0, 0.0014


class NoGradient(Exception):
    """ODIN cannot be computed. The message tells the user why."""


def perturbed_doubt(
    forward: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor, step: torch.Tensor | float
) -> np.ndarray:
    """ln((1 - c) / c) at temperature 1000, after a step that raises c (Liang et al., 2018)."""
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        try:
            z = _two_or_more(forward(x)).float() / TEMPERATURE
            loss = nn.functional.cross_entropy(z, z.argmax(dim=1), reduction="sum")
            # Only the sign is used. Undoing the temperature keeps half precision from underflow.
            (gradient,) = torch.autograd.grad(loss * TEMPERATURE, x)
        except RuntimeError as error:
            if out_of_memory(error):
                raise
            cause = str(error).partition("\n")[0]
            raise NoGradient(f"The model gives no gradient for its input ({cause}).") from error
    with torch.no_grad():
        nudged = gradient.sign().mul_(-step).add_(x)
        z = _two_or_more(forward(nudged)).cpu().double() / TEMPERATURE
        top, place = z.max(dim=1, keepdim=True)
        return (z - top).scatter(1, place, -torch.inf).logsumexp(dim=1).numpy()


def _two_or_more(logits: torch.Tensor) -> torch.Tensor:
    return logits if logits.shape[1] > 1 else torch.cat([-logits, logits], dim=1) / 2
