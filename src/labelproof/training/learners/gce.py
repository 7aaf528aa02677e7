"""Generalised cross-entropy (Zhang and Sabuncu, 2018): a label that looks unlikely pulls less."""

from dataclasses import dataclass

from torch import Tensor

from labelproof.training.contract import learners
from labelproof.training.learners.ce import CrossEntropy
from labelproof.training.parts.losses import generalised_cross_entropy


@learners.register("gce")
@dataclass(frozen=True, kw_only=True)
class Gce(CrossEntropy):
    q: float = 0.7

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return generalised_cross_entropy(z, y, self.q)
