"""ELR+ (Liu et al., 2020): hold each net to what its peer predicted before memorising."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from labelproof.training.contract import learners
from labelproof.training.loop.method import Method, Presets
from labelproof.training.loop.model import Unmixed
from labelproof.training.loop.optimise import ramp, step_decay
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import Ema, Mix


def elr_penalty(z: Tensor, targets: Tensor) -> Tensor:
    """log(1 - p·t): never positive, and lowest when p is sure of the target's top class."""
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
        models = run.new_members(2)
        emas = [run.keep(f"ema{index}", Ema(model)) for index, model in enumerate(models)]
        history = run.keep("targets", run.given.new_zeros(2, run.n, run.k))
        for _ in run.epochs(run.budget, step_decay(self.drop_at / self.paper_epochs)):
            for model, own, peer, targets in zip(models, emas, emas[::-1], history, strict=True):
                for rows in run.batches():
                    steps = run.time * run.steps_per_pass() * run.paper_steps_per_step
                    ramped = math.exp(-5 * (1 - ramp(steps, 40_000)) ** 2)
                    x, mix = run.view(rows), Mix.draw(run.dice, len(rows), alpha=1)
                    peer_logits = peer.model(x)[1]
                    run.tracker.update(peer_logits, rows)
                    targets[rows] = torch.lerp(peer_logits.softmax(1), targets[rows], self.memory)
                    _, z = model(mix(x), Unmixed(x, run.y[rows], mask=None))
                    run.step(self.loss(z, mix(run.given[rows]), mix(targets[rows]), ramped), model)
                    own.update((0.997 * ramped) ** run.paper_steps_per_step)

    def loss(self, z: Tensor, given: Tensor, targets: Tensor, ramped: float) -> Tensor:
        if not self.many_classes:
            return cross_entropy(z, given) + self.strength * elr_penalty(z, targets)
        given = normalize(given * targets, p=1)
        return cross_entropy(z, given) + self.strength * ramped * elr_penalty(z, targets)
