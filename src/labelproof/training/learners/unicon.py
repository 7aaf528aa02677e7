"""UNICON (Karim et al., 2022): trust the same number of rows in every class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from labelproof.training.contract import learners
from labelproof.training.loop.member import Member
from labelproof.training.loop.method import Presets
from labelproof.training.loop.optimise import cosine
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.mixmatch import Divider, Division, MixMatchMethod
from labelproof.training.parts.selectors import (
    clean_probability,
    few_columns,
    lowest_by_class,
    settle,
)


def jensen_shannon(p: Tensor, q: Tensor) -> Tensor:
    """Row by row, in nats."""
    middle = (p + q) / 2
    return (p.xlogy(p) + q.xlogy(q)).sum(1) / 2 - middle.xlogy(middle).sum(1)


def below_cut_off(divergence: Tensor) -> int:
    """How many rows the paper trusts: those under the mean, which is lowered if it is high."""
    cut = divergence.mean()
    if cut > 0.7:
        cut = cut - (cut - divergence.min()) / 5
    return int((divergence < cut).sum()) if divergence.max() > divergence.min() else len(divergence)


class UniformSelection(Divider):
    """Before each net's turn, both nets together rank the rows."""

    def __init__(self, run: Trainer, log_base: float = math.e) -> None:
        self.run, self.log_base = run, log_base

    def splits(self, nets: list[Member], epoch: int) -> Iterator[Division]:
        run = self.run
        for _ in nets:
            p = torch.stack([run.predict(net)[0].softmax(1) for net in nets]).mean(0)
            divergence = jensen_shannon(p, run.given) / math.log(self.log_base)
            if few_columns(run):
                # The nets stay unsure here, so many right labels lie above the mean divergence.
                losses = -(p * run.given).sum(1).nan_to_num().clamp_min(1e-12).log()
                count = int((clean_probability(run, losses) > 0.5).sum())
            else:
                count = below_cut_off(divergence)
            yield self.select(divergence, count)

    def select(self, divergence: Tensor, count: int) -> Division:
        """Share `count` places among the classes, and fill them with the lowest divergences."""
        run = self.run
        chosen = lowest_by_class(divergence, run.y, (count * run.prior + 1e-3).floor())
        weights = torch.where((divergence < 0.5) | run.verified, 1, 1 - divergence)
        ratio = min(4, run.n / (2 * max(1, count)))
        return Division(settle(run, chosen, divergence), weights, ratio)


@learners.register("unicon")
@dataclass(frozen=True, kw_only=True)
class Unicon(MixMatchMethod):
    """With natural logs, as in the authors' code, the cut-off is never lowered. In base 2 it is."""

    paper_epochs: int = 350
    training_view: str = "autoaugment"
    contrastive: float = 0.025
    log_base: float = math.e

    presets: ClassVar[Presets] = {
        "cifar10": {"unsupervised": 30},
        "cifar10-asym": {"unsupervised": 30, "penalise_confidence": True},
        "cifar100": {"unsupervised": 30, "warm_up": 30},
    }

    def train(self, run: Trainer) -> None:
        rate = cosine(floor=0.01, until=280 / 350)
        self.stage(run, run.budget, rate, UniformSelection(run, self.log_base))
