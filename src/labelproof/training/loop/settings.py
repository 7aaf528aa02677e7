"""The settings that every learner has, and that the loop reads."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from labelproof.nn.augment.vectors import Jitter
from labelproof.nn.backbones.fast import FAST_NET
from labelproof.nn.classifier import OWN
from labelproof.training.contract import Schedule, TrainingSet
from labelproof.training.loop.optimise import Descent
from labelproof.training.vmr import VmrOptions

DESCENT, VMR_OPTIONS = Descent(), VmrOptions()


@dataclass(frozen=True, kw_only=True)
class MethodSettings:
    """Fields are the paper's settings for CIFAR-10, or None where the data decides.

    `balanced` says whether the true classes are of equal size, as the papers assume. Without
    `judges_labels` the same net is trained sooner, and every label stands as given.
    """

    paper_epochs: int = 300
    paper_net: str = "preact-resnet18"
    batch: int = 128
    balanced: bool | None = None
    descent: Descent = DESCENT
    vmr: VmrOptions = field(default_factory=lambda: VMR_OPTIONS)
    jitter: Jitter = field(default_factory=Jitter)
    mlp: Mapping[str, int] = field(default_factory=dict)
    judges_labels: bool = True

    phases: ClassVar[int] = 1
    compiles: ClassVar[bool] = True

    def net_for(self, data: TrainingSet, schedule: Schedule) -> str:
        if schedule.net is not None:
            return schedule.net if isinstance(schedule.net, str) else OWN
        if data.layout.kind != "images":
            return "mlp"
        return FAST_NET if schedule.preset is None else self.paper_net

    def is_lenient(self, data: TrainingSet, schedule: Schedule) -> bool:
        """The fast net underfits in its few epochs, so what holds it back comes later or milder."""
        return schedule.preset is None and self.net_for(data, schedule) == FAST_NET

    def batch_for(self, rows: int) -> int:
        return min(self.batch, max(16, rows // 16))

    def default_epochs(self, data: TrainingSet) -> int:
        """For each phase, about 3,000 steps on vectors or 10,000 on images, within bounds."""
        steps, fewest, most = (10_000, 30, 100) if data.layout.kind == "images" else (3000, 15, 60)
        per_epoch = math.ceil(len(data.y) / self.batch_for(len(data.y)))
        return min(self.phases, 2) * min(most, max(fewest, round(steps / per_epoch)))
