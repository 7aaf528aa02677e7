"""PSSCL (Zhang et al., 2025): LongReMix with a robust warm-up, strong views and SimCLR.

Despite the name, no contrastive term reads a label.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor
from torch.nn.functional import cross_entropy

from labelproof.training.contract import learners
from labelproof.training.learners.longremix import LongReMix
from labelproof.training.loop.method import Presets
from labelproof.training.loop.optimise import Descent
from labelproof.training.parts.losses import generalised_cross_entropy

PUBLISHED: Presets = {
    **LongReMix.presets,
    "animal10n": {"paper_epochs": 240, "unsupervised": 0, "descent": Descent(lr=0.01)},
    "food101n": {"paper_epochs": 240, "unsupervised": 0},
}


@learners.register("psscl")
@dataclass(frozen=True, kw_only=True)
class Psscl(LongReMix):
    """The warm-up turns from cross-entropy to GCE at the share `gce_from`: 0 in the paper."""

    training_view: str = "autoaugment"
    contrastive: float = 0.025
    gce_from: float = 0.5

    presets: ClassVar[Presets] = {
        name: {**settings, "gce_from": 0.0} for name, settings in PUBLISHED.items()
    }

    def warm_up_loss(self, z: Tensor, y: Tensor) -> Tensor:
        return generalised_cross_entropy(z, y)

    def warm_up_loss_at(self, done: float) -> Callable[[Tensor, Tensor], Tensor]:
        # GCE weighs a row by p^0.7, so a new net learns K^0.7 times slower, and a class that
        # falls behind is never learned. The paper's thousands of steps hide that.
        return cross_entropy if done < self.gce_from else self.warm_up_loss
