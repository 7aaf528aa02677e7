"""VMR: a loss that gives virtual outliers in feature space a higher energy than trusted rows.

The paper that proposes VMR gives no formulas, so this is a reconstruction from VOS (Du et al.,
2022). Masks stand in for subsets, so that only a refit of the Gaussians waits for the device.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import chdtri
from torch import Tensor, nn
from torch.nn.functional import softplus

from labelproof.nn.randomness import RandomSource

READY = 16
VOS_DRAWS = 10_000
TAILS_PER_REFRESH = 1024
FADE_LOW, FADE_HIGH = 0.3, 0.8


@dataclass(frozen=True)
class VmrOptions:
    """How VMR works. Its weight is the schedule's.

    It starts after the share `start` of the last phase. `tail_share` of its outliers come from
    the classes' tails, and the rest from between classes. The Gaussians are refitted every
    `refresh` steps. `learned_head` swaps the loss for VOS's own. A learner that trains on mixed
    images passes `extra_images` more, unmixed, to carry VMR's gradient to the backbone.
    `most_rows` saves time by showing VMR only the start of each batch. `faded` moves the
    outliers toward the origin, where VOS's tails lie in any direction. None means for image nets.
    """

    start: float = 0.4
    tail_share: float = 0.5
    refresh: int = 20
    learned_head: bool = False
    extra_images: float = 0.03
    most_rows: int | None = None
    faded: bool | None = None


class DefaultVmrOptions(VmrOptions):
    """A learner's own, which adapt to the net. They equal no `VmrOptions` that a user makes."""


def margin_loss(inside: Tensor, outside: Tensor, weights: Tensor) -> Tensor:
    """Separate the log-sum-exp of trusted rows from the outliers', about their midpoint.

    `weights` sum to 1 over the trusted rows.
    """
    middle = ((inside @ weights + outside.mean()) / 2).detach()
    return (softplus(middle - inside) @ weights + softplus(outside - middle).mean()) / 2


def tail_radii(width: int, count: int, random: np.random.Generator) -> np.ndarray:
    """The Mahalanobis radius of the least likely of 10,000 Gaussian draws, `count` times."""
    return np.sqrt(chdtri(width, -np.expm1(np.log1p(-random.random(count)) / VOS_DRAWS) + 1e-300))


class VosHead(nn.Module):
    """VOS's loss: a learned weight for each class in the energy, then a learned threshold."""

    def __init__(self, n_classes: int) -> None:
        super().__init__()
        self.class_weights, self.logistic = nn.Parameter(torch.rand(n_classes)), nn.Linear(1, 2)

    def forward(self, inside: Tensor, outside: Tensor, mask: Tensor) -> Tensor:
        logits = torch.cat([inside, outside]) + self.class_weights.clamp_min(1e-12).log()
        log_odds = self.logistic(logits.logsumexp(1, keepdim=True)).log_softmax(1)
        total = log_odds[: len(inside), 1] @ mask + log_odds[len(inside) :, 0].sum()
        return -total / (mask.sum() + len(outside))


class Vmr(nn.Module):
    """One net's queues of trusted features, and the loss made from them."""

    def __init__(self, options: VmrOptions, rows: int, n_classes: int, width: int) -> None:
        super().__init__()
        self.options = options
        self.capacity = min(1000, max(READY, rows // (2 * n_classes)))
        # The last slot takes the rows that a mask leaves out, and is never read.
        self.queue = nn.Buffer(torch.zeros(n_classes * self.capacity + 1, width))
        self.seen = nn.Buffer(torch.zeros(n_classes, dtype=torch.long))
        self.vos = VosHead(n_classes) if options.learned_head else None
        self._tails: Tensor | None = None

    def begin_epoch(self, rng: RandomSource) -> None:
        self._rng, self._steps = rng, 0

    def enqueue(self, h: Tensor, y: Tensor, mask: Tensor) -> None:
        """Queue the features of the rows in `mask`, by label."""
        arrivals = (y == torch.arange(len(self.seen), device=y.device)[:, None]) & mask
        order = arrivals.cumsum(1)
        place = order.gather(0, y[None])[0] - 1
        slots = y * self.capacity + (self.seen[y] + place) % self.capacity
        slots = torch.where(mask & (place < self.capacity), slots, len(self.queue) - 1)
        self.queue.index_copy_(0, slots, h.detach())
        self.seen.add_(order[:, -1].clamp_max(self.capacity))

    def loss(self, head: nn.Linear, h: Tensor, y: Tensor, mask: Tensor) -> Tensor | float:
        """The term for one batch: 0 until two classes are ready, or with under two trusted rows."""
        if self._steps % self.options.refresh == 0:
            self._tails = self._draw_tails()
        self._steps += 1
        if self._tails is None:
            return 0.0
        trusted = mask.float()
        count = trusted.sum()
        outliers = self.outliers(self._tails, h.detach(), y, mask)
        inside, outside = head(h), head(self.fade(outliers) if self.options.faded else outliers)
        if self.vos is not None:
            return self.vos(inside, outside, trusted) * (count >= 2)
        weights = trusted / count.clamp_min(1)
        return margin_loss(inside.logsumexp(1), outside.logsumexp(1), weights) * (count >= 2)

    def outliers(self, tails: Tensor, h: Tensor, y: Tensor, mask: Tensor) -> Tensor:
        """As many outliers as rows: first from the tails, then from between classes."""
        rng, n = self._rng, len(h)
        drawn = tails.index_select(0, rng.send(rng.host.integers(len(tails), size=n)))
        first = math.ceil(self.options.tail_share * n)
        if first == n:
            return drawn
        rows = torch.multinomial(mask + 1e-12, n - first, True, generator=rng.generator)
        own = h.index_select(0, rows)
        others = (y[rows, None] != y) & mask
        distances = torch.addmm(h.square().sum(1), own, h.T, alpha=-2)
        nearest, partners = torch.where(others, distances, torch.inf).min(dim=1)
        between = h.index_select(0, partners).lerp_(own, 0.4 + 0.2 * rng.uniform(len(rows), 1))
        drawn[first:] = torch.where(nearest[:, None] < torch.inf, between, drawn[first:])
        return drawn

    def fade(self, outliers: Tensor) -> Tensor:
        """Outliers scaled toward the origin, since an unfamiliar image's features are faint.

        Tails in any direction surround their class, and the log-sum-exp is convex, so no head
        can score them all lower than the class.
        """
        return outliers * (FADE_LOW + (FADE_HIGH - FADE_LOW) * self._rng.uniform(len(outliers), 1))

    def gaussians(self) -> tuple[Tensor, Tensor] | None:
        """The ready classes' means, and the Cholesky factor of their pooled covariance."""
        sizes = self.seen.clamp_max(self.capacity).tolist()
        queues = self.queue[:-1].view(len(sizes), self.capacity, -1)
        ready = [queue[:size] for queue, size in zip(queues, sizes, strict=True) if size >= READY]
        if len(ready) < 2:
            return None
        means = [queue.mean(0) for queue in ready]
        centred = torch.cat([queue - mean for queue, mean in zip(ready, means, strict=True)])
        covariance = (centred.T @ centred / len(centred)).cpu().double()
        for ridge in 10.0 ** np.arange(-4, 8):
            factor, failed = torch.linalg.cholesky_ex(covariance + ridge * torch.eye(len(means[0])))
            if not failed:
                return torch.stack(means), factor.float().to(centred.device)
        return None

    def _draw_tails(self) -> Tensor | None:
        if (fitted := self.gaussians()) is None:
            return None
        (means, factor), rng = fitted, self._rng
        count = min(TAILS_PER_REFRESH, len(self.queue))
        directions = rng.normal(count, len(factor))
        if not self.options.faded:
            radii = rng.send(tail_radii(len(factor), count, rng.host))
            directions *= (radii / directions.norm(dim=1))[:, None]
        centres = means[rng.send(rng.host.integers(len(means), size=count))]
        return centres.addmm_(directions, factor.T)
