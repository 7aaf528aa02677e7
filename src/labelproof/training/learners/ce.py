"""Plain cross-entropy: the baseline that believes every label."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelproof.training.contract import learners
from labelproof.training.loop.member import Member
from labelproof.training.loop.method import Method
from labelproof.training.loop.optimise import Rate, tenth_at
from labelproof.training.loop.trainer import Trainer


@learners.register("ce")
@dataclass(frozen=True, kw_only=True)
class CrossEntropy(Method):
    def train(self, run: Trainer) -> None:
        self.supervise(run, run.new_members()[0], run.budget, tenth_at(0.5))

    def supervise(self, run: Trainer, net: Member, epochs: int, rate: Rate) -> None:
        for _ in run.epochs(epochs, rate):
            for rows in run.batches():
                (h, z), y = net(run.view(rows)), run.y[rows]
                net.trust(h, y)
                run.evidence.add(z, rows)
                run.step(self.loss(z, y), net)

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return cross_entropy(z, y)
