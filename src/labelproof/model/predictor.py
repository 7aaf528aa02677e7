"""The frozen part that turns encoded rows into logits and features.

PyTorch is imported only for a net that `FrozenMlp` cannot run, and for gradients.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from labelproof._util.errors import InputError
from labelproof._util.files import State
from labelproof.auditing.outputs import Outputs
from labelproof.nn.frozen import FrozenMlp
from labelproof.nn.trees import Trees

if TYPE_CHECKING:
    from torch import nn

    from labelproof.nn.classifier import Classifier

# In standard deviations. Such a row is rejected anyway, and a larger one would overflow the net.
MAX_INPUT = 1e6


@dataclass(frozen=True, eq=False)
class Predictor:
    """A net and, on some tables, boosted trees whose logits add to the net's."""

    net: "Classifier | FrozenMlp"
    trees: Trees | None = None

    @classmethod
    def of(cls, net: "Classifier", trees: Trees | None = None) -> "Predictor":
        """A trained net as it will run once saved, so that saving changes none of its answers."""
        from labelproof.nn.store import net_state

        with suppress(InputError):  # a learner's own kind of net predicts, but cannot be saved
            return cls(FrozenMlp.from_state(net_state(net)) or net, trees)
        return cls(net, trees)

    def __call__(self, x: np.ndarray, device: str) -> Outputs:
        x = x.clip(-MAX_INPUT, MAX_INPUT) if x.ndim == 2 else x
        if isinstance(self.net, FrozenMlp):
            (logits, features), (weight, bias) = self.net(x), self.net.head
        else:
            from labelproof.nn.infer import run_net

            logits, features = run_net(self.net, x, device)
            weight, bias = (p.detach().numpy() for p in (self.net.head.weight, self.net.head.bias))
        if self.trees is not None:  # their logits join the features, so that z = Wh + b holds
            extra = self.trees(x)
            logits, features = logits + extra, np.hstack([features, extra])
            weight = np.hstack([weight, np.eye(len(weight), dtype=weight.dtype)])
        return Outputs(logits, features=features, weight=weight, bias=bias)

    @cached_property
    def module(self) -> "Classifier":
        """The net in PyTorch."""
        from labelproof.nn.store import net_from_state

        return net_from_state(self.net.saved) if isinstance(self.net, FrozenMlp) else self.net

    def state(self) -> State:
        from labelproof.nn.store import net_state

        net = self.net.saved if isinstance(self.net, FrozenMlp) else net_state(self.net)
        return {"net": net, "trees": self.trees and self.trees.state()}

    @classmethod
    def from_state(cls, state: State, module: "nn.Module | None" = None) -> "Predictor":
        trees = state["trees"] and Trees.from_state(state["trees"])
        if frozen := FrozenMlp.from_state(state["net"]):
            return cls(frozen, trees)
        from labelproof.nn.store import net_from_state

        return cls(net_from_state(state["net"], module), trees)
