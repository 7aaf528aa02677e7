"""How `auto` trains a net. Chosen on development splits: see docs/methods/auto.md."""

import math
from dataclasses import replace

import numpy as np

from labelproof.nn.backbones.fast import FAST_NET
from labelproof.training.contract import Schedule, TrainingSet
from labelproof.training.loop.fixed_targets import Trained, fit_to_targets

SURE = 0.5  # VMR trusts a row whose posterior gives one class this much

# Cropping or flipping so small an image changes its class, and a conv net has nothing to pool.
MOST_TINY_PIXELS = 16 * 16

# For each kind of input: the epochs that we would like, and the fewest and most steps.
_BUDGETS = {"table": (40, 400, 4000), "embeddings": (8, 400, 1000), "images": (30, 400, 12_000)}


def needs_conv_net(x: np.ndarray) -> bool:
    return x.ndim == 4 and math.prod(x.shape[1:3]) > MOST_TINY_PIXELS


def default_epochs(data: TrainingSet) -> int:
    tiny = data.layout.kind == "images" and not needs_conv_net(data.x)
    epochs, fewest, most = _BUDGETS["table" if tiny else data.layout.kind]
    per_epoch = math.ceil(len(data.y) / _batch_size(data))
    return max(3, min(100, round(min(max(epochs * per_epoch, fewest), most) / per_epoch)))


def trial_epochs(data: TrainingSet) -> list[int]:
    """A brief training where that saves much time, and then the full one."""
    full = default_epochs(data)
    steps = _BUDGETS["table"][1] * (data.n_classes - 1)
    brief = math.ceil(steps / math.ceil(len(data.y) / _batch_size(data)))
    return [brief, full] if 3 * brief <= full else [full]


def fit_net(
    data: TrainingSet, targets: np.ndarray, trusted: np.ndarray, schedule: Schedule
) -> Trained:
    pictures = needs_conv_net(data.x)
    schedule = replace(
        schedule,
        net="mlp" if schedule.net is None and not pictures else schedule.net,
        epochs=default_epochs(data) if schedule.epochs is None else schedule.epochs,
    )
    embeddings = data.layout.kind == "embeddings"
    # Corrected labels keep some of their errors, which stronger noise stops the net from fitting.
    corrected = float(np.mean(targets.argmax(axis=1) != data.y))
    return fit_to_targets(
        data,
        targets if data.weights is None else targets * data.weights[:, None],
        trusted,
        schedule,
        optimiser=None if schedule.net in (None, FAST_NET) else "adamw",
        lr=5e-3,
        weight_decay=0.1,
        batch_size=_batch_size(data),
        noise=0.3 + corrected if embeddings else 0.05,
        depth=1 if embeddings else 2,
        augment=pictures,
        # Points between classes resemble the net's own mistakes, which must not look novel.
        vmr_tail_share=1.0 if embeddings else 0.5,
    )


def _batch_size(data: TrainingSet) -> int:
    rows = len(data.y)
    if needs_conv_net(data.x):
        return min(128, max(16, rows // 16))
    return max(min(256, max(16, rows // 16)), min(1024, rows // 500))
