"""A frozen net's outputs."""

import copy
import math

import numpy as np
import torch

from labelproof.nn.classifier import Classifier
from labelproof.nn.device import exact_convolutions, moved, pick_device
from labelproof.nn.inputs import as_batch


def rows_per_pass(shape: tuple[int, ...], device: torch.device) -> int:
    """How many rows of this shape to pass at once without gradients."""
    if len(shape) == 1:
        return 2048
    # On a CPU, small batches keep the activations in the cache.
    pixels = 2**16 if device.type == "cpu" else 2**20
    return max(1, pixels // math.prod(shape[:2]))


def run_net(
    net: Classifier, x: np.ndarray, device: torch.device | str = "auto"
) -> tuple[np.ndarray, np.ndarray]:
    """Logits (n, K) and features (n, d) of a net in eval mode.

    Always in float32, so that a row scores the same alone as in a batch, on any machine.
    """
    device = pick_device(device)
    if net.head.weight.device != device:
        net = moved(copy.deepcopy(net), device)
    logits = np.empty((len(x), net.head.out_features), np.float32)
    features = np.empty((len(x), net.head.in_features), np.float32)
    size = rows_per_pass(x.shape[1:], device)
    with torch.inference_mode(), exact_convolutions(device):
        for start in range(0, len(x), size):
            h = net.features(as_batch(x[start : start + size], device))
            features[start : start + size] = h.cpu().numpy()
            logits[start : start + size] = net.head(h).cpu().numpy()
    return logits, features
