"""Plain cross-entropy: the baseline that believes every label."""

from dataclasses import dataclass

from torch.nn.functional import cross_entropy

from labelproof.learn.contract import learners
from labelproof.learn.method import Method
from labelproof.learn.optimise import tenth_at
from labelproof.learn.run import Run


@learners.register("ce")
@dataclass(frozen=True, kw_only=True)
class CrossEntropy(Method):
    def train(self, run: Run) -> None:
        (net,) = run.new_members()
        for _ in run.epochs(run.budget, tenth_at(0.5)):
            for rows in run.batches():
                h, z = net(run.view(rows))
                net.trust(h, run.y[rows])
                run.evidence.add(z, rows)
                run.step(cross_entropy(z, run.y[rows]), net)
