"""LongReMix (Cordeiro et al., 2023): find a core of sure rows, then train again around it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from labelproof.training.contract import learners
from labelproof.training.learners.dividemix import CoDivide, DivideMix
from labelproof.training.loop.member import Member
from labelproof.training.loop.optimise import constant, tenth_at
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.mixmatch import Division
from labelproof.training.parts.selectors import settle


class Window(CoDivide):
    """Stage 1 trusts a row only if it passed in each of the last few epochs.

    `core` is the first net's largest such set in the stage's second half; ties go to the latest.
    """

    def __init__(
        self, run: Trainer, epochs: int, threshold: float = 0.5, averaged: int = 1
    ) -> None:
        super().__init__(run, threshold, averaged)
        self.epochs, self.length = epochs, 5 if epochs >= 50 else 3
        self.barred_for = run.keep("barred_for", run.y.new_zeros(2, run.n))
        self.core = run.keep("core", torch.zeros_like(run.verified))

    def record(self, passed: Tensor) -> Tensor:
        self.barred_for.sub_(1).clamp_min_(0).masked_fill_(~passed, self.length)
        return self.barred_for == 0

    def watch(self, nets: list[Member], epochs_left: int) -> None:
        if epochs_left < self.length:
            self.record(self.judge(nets)[1] > self.threshold)

    def splits(self, nets: list[Member], epoch: int) -> Iterator[Division]:
        losses, clean = self.judge(nets)
        steady = self.record(clean > self.threshold)
        if epoch >= self.epochs // 2 and steady[0].sum() >= self.core.sum():
            self.core.copy_(steady[0])
        for peer in (1, 0):
            yield Division(settle(self.run, steady[peer], losses[peer]), clean[peer])


class AroundCore(CoDivide):
    """Stage 2 believes the core whatever its losses, in epochs as long as the whole set."""

    def __init__(
        self, run: Trainer, core: Tensor, threshold: float = 0.5, averaged: int = 1
    ) -> None:
        super().__init__(run, threshold, averaged)
        self.core = core

    def splits(self, nets: list[Member], epoch: int) -> Iterator[Division]:
        steps = self.run.n // (self.run.batch // 2) + 1
        for split in super().splits(nets, epoch):
            yield Division(
                split.trusted | self.core, split.weights.masked_fill(self.core, 1), 1, steps
            )


@learners.register("longremix")
@dataclass(frozen=True, kw_only=True)
class LongReMix(DivideMix):
    paper_epochs: int = 600

    phases: ClassVar[int] = 2

    def train(self, run: Trainer) -> None:
        first, second = run.split(1, 1)
        mixture = self.threshold, self.averaged_epochs
        window = Window(run, first, *mixture)
        self.stage(run, first, constant, window, last=False)
        self.stage(run, second, tenth_at(0.5), AroundCore(run, window.core, *mixture))
        run.details["core_share"] = float(window.core.float().mean())
