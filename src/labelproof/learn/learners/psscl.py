"""PSSCL (Zhang et al., 2025): LongReMix with a robust warm-up, strong views and SimCLR.

Despite the name, no contrastive term reads a label.
"""

from dataclasses import dataclass

from torch import Tensor

from labelproof.learn.contract import learners
from labelproof.learn.learners.longremix import LongReMix
from labelproof.learn.losses import generalised_cross_entropy


@learners.register("psscl")
@dataclass(frozen=True, kw_only=True)
class Psscl(LongReMix):
    training_view: str = "autoaugment"
    contrastive: float = 0.025

    def warm_up_loss(self, z: Tensor, y: Tensor) -> Tensor:
        return generalised_cross_entropy(z, y)
