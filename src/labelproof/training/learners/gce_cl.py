"""GCE+CL (Ghosh and Lan, 2021): SimCLR without labels, then GCE on every layer."""

from dataclasses import dataclass
from typing import ClassVar

from labelproof.training.contract import learners
from labelproof.training.learners.gce import Gce
from labelproof.training.loop.optimise import Descent, cosine
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import pretrain, pretraining_length, projection_head

FINE_TUNING = 120
DESCENT = Descent(lr=0.01, weight_decay=1e-4)


@learners.register("gce+cl")
@dataclass(frozen=True, kw_only=True)
class GceCl(Gce):
    paper_epochs: int = 1120
    paper_net: str = "preact-resnet50"
    batch: int = 100
    descent: Descent = DESCENT
    q: float = 0.66

    phases: ClassVar[int] = 2

    def train(self, run: Trainer) -> None:
        (net,) = run.new_members(1, projection_head)
        first, second = run.split(pretraining_length(run, FINE_TUNING), FINE_TUNING)
        pretrain(run, net, first)
        net.descend(run.descent)
        self.supervise(run, net, second, cosine(rise=0.01))
