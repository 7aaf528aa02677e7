"""MixUp (Zhang et al., 2018): cross-entropy on blends of two rows and their labels."""

from dataclasses import dataclass

from torch.nn.functional import cross_entropy

from labelproof.training.contract import learners
from labelproof.training.loop.member import Unmixed
from labelproof.training.loop.method import Method
from labelproof.training.loop.optimise import tenth_at
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import Mix


@learners.register("mixup")
@dataclass(frozen=True, kw_only=True)
class MixUp(Method):
    alpha: float = 1.0

    def train(self, run: Trainer) -> None:
        (net,) = run.new_members()
        for _ in run.epochs(run.budget, tenth_at(0.5)):
            for rows in run.batches():
                x, mix = run.view(rows), Mix.draw(run.dice, len(rows), self.alpha)
                _, z = net(mix(x), Unmixed(x, run.y[rows], mask=None))
                run.step(cross_entropy(z, mix(run.given[rows])), net)
