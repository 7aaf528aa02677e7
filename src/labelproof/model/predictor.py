"""The frozen part that turns encoded rows into logits and features."""

from dataclasses import dataclass

import numpy as np
from torch import nn

from labelproof.auditing.outputs import Outputs
from labelproof.core.state import State
from labelproof.nets.classifier import Classifier
from labelproof.nets.infer import run_net
from labelproof.nets.store import net_from_state, net_state
from labelproof.nets.trees import Trees

# In standard deviations. Such a row is rejected anyway, and a larger one would overflow the net.
LARGEST_INPUT = 1e6


@dataclass(frozen=True, eq=False)
class Predictor:
    """A net and, on some tables, boosted trees whose logits add to the net's."""

    net: Classifier
    trees: Trees | None = None

    def __call__(self, x: np.ndarray, device: str) -> Outputs:
        if x.ndim == 2:
            x = x.clip(-LARGEST_INPUT, LARGEST_INPUT)
        logits, features = run_net(self.net, x, device)
        weight, bias = self.net.head.weight.detach().numpy(), self.net.head.bias.detach().numpy()
        if self.trees is not None:
            # The trees' logits join the features, so that z = Wh + b still holds.
            extra = self.trees(x)
            logits, features = logits + extra, np.hstack([features, extra])
            weight = np.hstack([weight, np.eye(len(weight), dtype=weight.dtype)])
        return Outputs(logits, features=features, weight=weight, bias=bias)

    def state(self) -> State:
        return {"net": net_state(self.net), "trees": self.trees and self.trees.state()}

    @classmethod
    def from_state(cls, state: State, module: nn.Module | None = None) -> "Predictor":
        trees = Trees.from_state(state["trees"]) if state["trees"] else None
        return cls(net_from_state(state["net"], module), trees)
