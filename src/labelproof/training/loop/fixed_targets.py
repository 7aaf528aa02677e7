"""The one loop on targets that are already known."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from labelproof.nn.augment.vectors import Jitter
from labelproof.nn.classifier import Classifier
from labelproof.training.contract import Schedule, TrainingSet
from labelproof.training.loop.method import Method, frozen
from labelproof.training.loop.optimise import Descent, cosine
from labelproof.training.loop.settings import DESCENT
from labelproof.training.loop.trainer import Trainer
from labelproof.training.vmr import VmrOptions


class Trained(NamedTuple):
    net: Classifier
    details: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class _FixedTargets(Method):
    targets: np.ndarray = field(repr=False)
    trusted: np.ndarray = field(repr=False)
    augment: bool
    judges_labels: bool = False

    def batch_for(self, rows: int) -> int:
        return self.batch

    def train(self, run: Trainer) -> None:
        targets = torch.tensor(self.targets, dtype=torch.float32, device=run.device)
        trusted, labels = torch.tensor(self.trusted, device=run.device), targets.argmax(1)
        (net,) = run.new_members()
        for _ in run.epochs(run.budget, cosine(rise=0.05)):
            for rows in run.batches():
                h, z = net(self._view(run, rows))
                if net.watched:
                    net.trust(h, labels[rows], trusted[rows])
                run.step(cross_entropy(z, targets.index_select(0, rows)), net)

    def _view(self, run: Trainer, rows: torch.Tensor) -> torch.Tensor:
        if self.augment or not run.images:
            return run.view(rows)
        x = run.view(rows, "plain")
        return x.add_(run.dice.normal(*x.shape), alpha=self.jitter.noise)


def fit_to_targets(
    data: TrainingSet,
    targets: np.ndarray,
    trusted: np.ndarray,
    schedule: Schedule,
    *,
    optimiser: Literal["adamw", "sgd"] | None = "adamw",
    lr: float = 3e-3,
    weight_decay: float = 0.01,
    batch_size: int | None = None,
    augment: bool = True,
    noise: float = 0.05,
    dropout: float = 0.0,
    width: int = 256,
    depth: int = 2,
    vmr_start: float = 0.4,
    vmr_tail_share: float = 0.5,
    vmr_refresh: int = 100,
) -> Trained:
    """Train on `targets` (n, K) by cross-entropy, with VMR on the `trusted` (n,) rows.

    A row counts in proportion to the sum of its target. `noise` and `dropout` act on vectors,
    and `width` and `depth` on the MLP. Without `augment`, images get `noise` in place of crops and
    flips. The learning rate rises briefly, then falls as a cosine. With no `optimiser`, the loop
    chooses the descent as it does for a published learner.
    """
    method = _FixedTargets(
        targets=targets,
        trusted=trusted,
        augment=augment,
        batch=batch_size or min(256, max(16, len(targets) // 16)),
        descent=Descent(lr, weight_decay, optimiser) if optimiser else DESCENT,
        jitter=Jitter(noise, dropout),
        mlp={"width": width, "depth": depth},
        vmr=VmrOptions(vmr_start, vmr_tail_share, vmr_refresh, most_rows=64),
    )
    run = method.run(data, schedule)
    return Trained(frozen(run), run.vmr_details())
