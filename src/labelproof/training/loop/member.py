"""One net while it trains."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from labelproof.nn.classifier import Classifier
from labelproof.nn.passes import Body, compiled_features, training_features
from labelproof.training.loop.optimise import Descent, Optimiser
from labelproof.training.vmr import Vmr


@dataclass(frozen=True)
class Unmixed:
    """The trusted batch of a step that trains on mixed or strongly augmented inputs.

    `x` is its weak view. `mask` is as in `Member.trust`. `h` gives the view's features if the step
    has already found them without a gradient.
    """

    x: Tensor
    y: Tensor
    mask: Tensor | bool | None = True
    h: Tensor | None = None


class Member(nn.Module):
    """A net with its extra heads, its optimiser and its VMR state. Only `net` outlives training."""

    def __init__(
        self, net: Classifier, heads: nn.ModuleDict, vmr: Vmr | None, half: bool = False
    ) -> None:
        super().__init__()
        self.net, self.heads, self.vmr, self.half_precision = net, heads, vmr, half
        self.watched = self.has_offered = self.compiled = False
        self._offered: tuple[Tensor, Tensor, Tensor] | None = None

    def descend(self, descent: Descent) -> None:
        """Start a new optimiser."""
        self.optimiser = Optimiser(self.parameters(), descent)

    def features(self, x: Tensor, body: Body | None = None) -> Tensor:
        """Features from the net's body, or from a stand-in for it. They are always float32."""
        if self.compiled and body is None:
            return compiled_features(self.net, x, self.half_precision)
        return training_features(self.net, x, self.half_precision, body)

    def forward(
        self, x: Tensor, unmixed: Unmixed | None = None, body: Body | None = None
    ) -> tuple[Tensor, Tensor]:
        """Features and logits. While VMR is on, rows of `unmixed` ride along in the same pass."""
        if unmixed is None or self.vmr is None or not self.watched:
            h = self.features(x, body)
            return h, self.net.head(h)
        if unmixed.h is not None and x.ndim == 4 and not self.vmr.options.extra_images:
            self.trust(unmixed.h, unmixed.y, unmixed.mask)
            return self(x, None, body)
        riders = len(unmixed.x)
        if x.ndim == 4:
            riders = min(riders, max(4, math.ceil(self.vmr.options.extra_images * len(x))))
        both = self.features(torch.cat([x, unmixed.x[:riders]]), body)
        h, ridden = both.split([len(x), riders])
        if unmixed.h is not None and riders < len(unmixed.h):
            # The riders stand for the whole batch, so their gradient counts for it too.
            stand_in = torch.lerp(ridden.detach(), ridden, len(unmixed.h) / riders)
            ridden = torch.cat([stand_in, unmixed.h[riders:]])
        mask = unmixed.mask[: len(ridden)] if isinstance(unmixed.mask, Tensor) else unmixed.mask
        self.trust(ridden, unmixed.y[: len(ridden)], mask)
        return h, self.net.head(h)

    def trust(self, h: Tensor, y: Tensor, mask: Tensor | bool | None = None) -> None:
        """Give VMR this step's unmixed features and their labels.

        `mask` marks the trusted rows: True for all, or None for those the net agrees with.
        """
        if not self.watched:
            return
        if mask is None:
            mask = self.net.head(h.detach()).argmax(1) == y
        elif isinstance(mask, bool):
            mask = torch.full_like(y, mask, dtype=torch.bool)
        self._offered, self.has_offered = (h, y, mask), True

    def vmr_term(self, weight: float) -> Tensor | float:
        """What VMR adds to the step's loss, for the rows just trusted."""
        offered, self._offered = self._offered, None
        if offered is None or self.vmr is None:
            return 0.0
        h, y, mask = (values[: self.vmr.options.most_rows] for values in offered)
        self.vmr.remember(h, y, mask)
        return weight * self.vmr.loss(self.net.head, h, y, mask) if weight else 0.0
