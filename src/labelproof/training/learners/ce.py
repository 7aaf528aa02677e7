"""Cross-entropy, and the baselines that change only its loss, its inputs or its start."""

from dataclasses import dataclass, field
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelproof.training.contract import learners
from labelproof.training.loop.method import Method
from labelproof.training.loop.model import Unmixed
from labelproof.training.loop.optimise import DefaultDescent, Descent, cosine, step_decay
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import Mix, pretrain, projection_head, supervised_epoch
from labelproof.training.parts.losses import generalised_cross_entropy


@learners.register("ce")
@dataclass(frozen=True, kw_only=True)
class CrossEntropy(Method):
    """Plain cross-entropy, which believes every label."""

    def train(self, run: Trainer) -> None:
        (model,) = run.new_members()
        for _ in run.epochs(run.budget, step_decay(0.5)):
            supervised_epoch(run, model, self.loss)

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return cross_entropy(z, y)


@learners.register("gce")
@dataclass(frozen=True, kw_only=True)
class Gce(CrossEntropy):
    """Generalised cross-entropy (Zhang and Sabuncu, 2018): an unlikely label pulls less."""

    q: float = 0.7

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return generalised_cross_entropy(z, y, self.q)


@learners.register("gce+cl")
@dataclass(frozen=True, kw_only=True)
class GceCl(Gce):
    """GCE+CL (Ghosh and Lan, 2021): SimCLR without labels, then GCE on every layer."""

    paper_epochs: int = 1000 + 120
    paper_net: str = "preact-resnet50"
    batch: int = 100
    descent: Descent = field(default=DefaultDescent(lr=0.01, weight_decay=1e-4))
    q: float = 0.66

    phases: ClassVar[int] = 2

    def train(self, run: Trainer) -> None:
        (model,) = run.new_members(1, projection_head)
        (epochs,) = pretrain(run, model, later=[120])
        for _ in run.epochs(epochs, cosine(rise=0.01)):
            supervised_epoch(run, model, self.loss)


@learners.register("mixup")
@dataclass(frozen=True, kw_only=True)
class MixUp(Method):
    """MixUp (Zhang et al., 2018): cross-entropy on blends of two rows and their labels."""

    alpha: float = 1.0

    def train(self, run: Trainer) -> None:
        (model,) = run.new_members()
        for _ in run.epochs(run.budget, step_decay(0.5)):
            for rows in run.batches():
                x, mix = run.view(rows), Mix.draw(run.dice, len(rows), self.alpha)
                _, z = model(mix(x), Unmixed(x, run.y[rows], mask=None))
                run.step(cross_entropy(z, mix(run.given[rows])), model)
