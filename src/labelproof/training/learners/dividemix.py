"""DivideMix (Li, Socher and Hoi, 2020): each net's losses divide the rows for the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from labelproof.training.contract import learners
from labelproof.training.loop.member import Member
from labelproof.training.loop.method import Presets
from labelproof.training.loop.optimise import tenth_at
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.mixmatch import Divider, Division, MixMatchMethod
from labelproof.training.parts.selectors import clean_probability, row_losses, settle


class CoDivide(Divider):
    """Both mixtures are fitted before either net trains, on losses of the last few epochs."""

    def __init__(self, run: Trainer, threshold: float = 0.5, averaged: int = 1) -> None:
        self.run, self.threshold = run, threshold
        self.losses = run.keep("losses", torch.zeros(2, averaged, run.n, device=run.device))

    def judge(self, nets: list[Member]) -> tuple[Tensor, Tensor]:
        """Each net's scaled losses, and its probability that each label is right: both (2, n)."""
        latest = torch.stack([row_losses(self.run, net) for net in nets])
        latest -= latest.amin(1, keepdim=True)
        latest /= latest.amax(1, keepdim=True).clamp_min(1e-12)
        self.losses.copy_(torch.cat([self.losses[:, 1:], latest[:, None]], dim=1))
        losses = self.losses.sum(1)
        return losses, torch.stack([clean_probability(self.run, loss) for loss in losses])

    def splits(self, nets: list[Member], epoch: int) -> Iterator[Division]:
        losses, clean = self.judge(nets)
        for peer in (1, 0):
            yield Division(
                settle(self.run, clean[peer] > self.threshold, losses[peer]), clean[peer]
            )


@learners.register("dividemix")
@dataclass(frozen=True, kw_only=True)
class DivideMix(MixMatchMethod):
    threshold: float = 0.5
    averaged_epochs: int = 1

    presets: ClassVar[Presets] = {
        "cifar10": {"unsupervised": 25},
        "cifar10-sym20": {"unsupervised": 0},
        "cifar10-sym90": {"unsupervised": 50, "threshold": 0.6, "averaged_epochs": 5},
        "cifar10-asym": {"unsupervised": 0, "penalise_confidence": True},
        "cifar100": {"unsupervised": 150, "warm_up": 30},
        "cifar100-sym20": {"unsupervised": 25, "warm_up": 30},
        "cifar100-sym90": {
            "unsupervised": 150,
            "warm_up": 30,
            "threshold": 0.6,
            "averaged_epochs": 5,
        },
    }

    def train(self, run: Trainer) -> None:
        divider = CoDivide(run, self.threshold, self.averaged_epochs)
        self.stage(run, run.budget, tenth_at(0.5), divider)
