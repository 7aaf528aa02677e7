"""The frozen part that turns encoded rows into logits and features.

PyTorch is imported only for a net that `FrozenMlp` cannot run, and for gradients.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from labelproof._util.state import State
from labelproof.auditing.outputs import Outputs
from labelproof.nn.frozen import FrozenMlp
from labelproof.nn.trees import Trees

if TYPE_CHECKING:
    from torch import nn

    from labelproof.nn.classifier import Classifier

# In standard deviations. Such a row is rejected anyway, and a larger one would overflow the net.
LARGEST_INPUT = 1e6


@dataclass(frozen=True, eq=False)
class Predictor:
    """A net and, on some tables, boosted trees whose logits add to the net's."""

    net: "Classifier | FrozenMlp"
    trees: Trees | None = None

    def __call__(self, x: np.ndarray, device: str) -> Outputs:
        if x.ndim == 2:
            x = x.clip(-LARGEST_INPUT, LARGEST_INPUT)
        if self._frozen is not None:
            logits, features = self._frozen(x)
        else:
            from labelproof.nn.infer import run_net

            logits, features = run_net(self.module, x, device)
        if self.trees is not None:
            extra = self.trees(x)
            logits, features = logits + extra, np.hstack([features, extra])
        weight, bias = self.head
        return Outputs(logits, features=features, weight=weight, bias=bias)

    @cached_property
    def head(self) -> tuple[np.ndarray, np.ndarray]:
        """Weight (K, d) and bias. The trees' logits join the features, so z = Wh + b holds."""
        if isinstance(self.net, FrozenMlp):
            weight, bias = self.net.weight, self.net.bias
        else:
            weight, bias = (p.detach().numpy() for p in (self.net.head.weight, self.net.head.bias))
        if self.trees is not None:
            weight = np.hstack([weight, np.eye(len(weight), dtype=weight.dtype)])
        return weight, bias

    @cached_property
    def module(self) -> "Classifier":
        """The net in PyTorch."""
        from labelproof.nn.store import net_from_state

        return net_from_state(self.net.saved) if isinstance(self.net, FrozenMlp) else self.net

    @cached_property
    def _frozen(self) -> FrozenMlp | None:
        """Used straight after training too, so that saving a model changes none of its answers."""
        if isinstance(self.net, FrozenMlp):
            return self.net
        from labelproof.nn.store import frozen_mlp

        return frozen_mlp(self.net)

    def in_float64(self) -> "Predictor":
        """A float32 product rounds a row by its place in the batch, which scikit-learn forbids."""
        if (net := self._frozen) is None:
            return self
        members = [
            [layer._replace(weight=layer.weight.astype(np.float64)) for layer in layers]
            for layers in net.members
        ]
        wide = replace(net, members=members, weight=net.weight.astype(np.float64))
        return replace(self, net=wide)

    def state(self) -> State:
        trees = self.trees and self.trees.state()
        if isinstance(self.net, FrozenMlp):
            return {"net": self.net.saved, "trees": trees}
        from labelproof.nn.store import net_state

        return {"net": net_state(self.net), "trees": trees}

    @classmethod
    def from_state(cls, state: State, module: "nn.Module | None" = None) -> "Predictor":
        trees = Trees.from_state(state["trees"]) if state["trees"] else None
        if (frozen := FrozenMlp.from_state(state["net"])) is not None:
            return cls(frozen, trees)
        from labelproof.nn.store import net_from_state

        return cls(net_from_state(state["net"], module), trees)
