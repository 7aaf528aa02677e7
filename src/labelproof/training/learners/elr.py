"""ELR+ (Liu et al., 2020): hold each net to what its peer predicted before memorising."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from labelproof.training.contract import learners
from labelproof.training.loop.member import Unmixed
from labelproof.training.loop.method import Method, Presets
from labelproof.training.loop.optimise import tenth_at
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import Average, Mix, ramp


def early_learning(z: Tensor, targets: Tensor) -> Tensor:
    """Never positive, and lowest when the prediction is sure of the target's top class."""
    p = z.softmax(1).clamp(1e-4, 1 - 1e-4)
    return (1 - (p * targets).sum(1)).clamp_min(1e-6).log().mean()


@learners.register("elr+")
@dataclass(frozen=True, kw_only=True)
class ElrPlus(Method):
    """`memory` is β and `strength` is λ. `many_classes` gives the form used on CIFAR-100."""

    paper_epochs: int = 200
    drop_at: int = 150
    memory: float = 0.7
    strength: float = 3.0
    many_classes: bool = False

    presets: ClassVar[Presets] = {
        "cifar10": {},
        "cifar10-asym": {"memory": 0.9, "strength": 1},
        "cifar100": {
            "memory": 0.9,
            "strength": 7,
            "many_classes": True,
            "paper_epochs": 250,
            "drop_at": 200,
        },
    }

    def train(self, run: Trainer) -> None:
        nets = run.new_members(2)
        averages = [run.keep(f"average{index}", Average(net)) for index, net in enumerate(nets)]
        history = run.keep("targets", run.given.new_zeros(2, run.n, run.k))
        for _ in run.epochs(run.budget, tenth_at(self.drop_at / self.paper_epochs)):
            for net, own, peer, targets in zip(
                nets, averages, averages[::-1], history, strict=True
            ):
                for rows in run.batches():
                    steps = run.time * run.steps_per_pass() * run.paper_steps_per_step
                    grown = math.exp(-5 * (1 - ramp(steps, 40_000)) ** 2)
                    x, mix = run.view(rows), Mix.draw(run.dice, len(rows), alpha=1)
                    seen = peer.member(x)[1]
                    run.evidence.add(seen, rows)
                    targets[rows] = torch.lerp(seen.softmax(1), targets[rows], self.memory)
                    _, z = net(mix(x), Unmixed(x, run.y[rows], mask=None))
                    run.step(self.loss(z, mix(run.given[rows]), mix(targets[rows]), grown), net)
                    own.follow((0.997 * grown) ** run.paper_steps_per_step)

    def loss(self, z: Tensor, given: Tensor, targets: Tensor, grown: float) -> Tensor:
        if not self.many_classes:
            return cross_entropy(z, given) + self.strength * early_learning(z, targets)
        given = normalize(given * targets, p=1)
        return cross_entropy(z, given) + self.strength * grown * early_learning(z, targets)
