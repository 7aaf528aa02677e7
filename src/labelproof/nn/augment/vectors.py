"""What stands in for image augmentation on tables and embeddings."""

from dataclasses import dataclass

import numpy as np
import torch

from labelproof.io.layout import Layout
from labelproof.nn.randomness import RandomSource

SWAPPED_COLUMNS = 0.2


@dataclass(frozen=True)
class Jitter:
    """Gaussian noise of this standard deviation on numbers, then dropout of any dimension."""

    noise: float = 0.05
    dropout: float = 0.0


STRONG = Jitter(noise=0.2, dropout=0.2)


class VectorViews:
    """A strong view of embeddings is a strong jitter. One of a table swaps some columns."""

    def __init__(self, x: torch.Tensor, layout: Layout, weak: Jitter, dice: RandomSource) -> None:
        self.x, self.weak, self.table = x, weak, layout.kind == "table"
        width = x.shape[1]
        source = np.arange(width) if layout.source is None else layout.source
        self._source = dice.send(np.unique(source, return_inverse=True)[1])
        self._columns = len(np.unique(source))
        plain = layout.numeric is None or layout.numeric.all()
        self._numeric = None if plain else dice.send(np.array(layout.numeric, np.float32))
        # Drawing numbers costs a third of a step, so a view reads a random stretch of these.
        size = min(max(2**16, 4 * x.numel()), max(2**20, 2**10 * width))
        self._normal, uniform = dice.normal(size), dice.uniform(size)
        rates = {weak.dropout, STRONG.dropout} - {0}
        self._kept = {rate: (uniform >= rate) / (1 - rate) for rate in rates}

    def __call__(self, rows: torch.Tensor, kind: str, dice: RandomSource) -> torch.Tensor:
        x = self.x.index_select(0, rows)
        if kind == "plain":
            return x
        if kind == "weak":
            return self._jitter(x, self.weak, dice)
        if not self.table:
            return self._jitter(x, STRONG, dice)
        if kind == "simclr":
            return self._swap(self._jitter(x, self.weak, dice), dice)
        # These views keep the row's label, and another row's number often changes the class.
        x = self._jitter(x, Jitter(max(STRONG.noise, self.weak.noise), self.weak.dropout), dice)
        if self._numeric is None:
            return x
        return torch.where(self._numeric > 0, x, self._swap(x, dice))

    def region(self, share: float, dice: RandomSource) -> torch.Tensor:
        """FMix's mask: true for a random `share` of the original columns."""
        return (dice.permutation(self._columns) < round(share * self._columns))[self._source]

    def _jitter(self, x: torch.Tensor, jitter: Jitter, dice: RandomSource) -> torch.Tensor:
        if jitter.noise:
            noise = _stretch(self._normal, x, dice)
            x.add_(noise if self._numeric is None else noise * self._numeric, alpha=jitter.noise)
        if jitter.dropout:
            x.mul_(_stretch(self._kept[jitter.dropout], x, dice))
        return x

    def _swap(self, x: torch.Tensor, dice: RandomSource) -> torch.Tensor:
        """All the indicators of a category come from the same other row."""
        shape = len(x), self._columns
        donors = dice.send(dice.host.integers(len(self.x), size=shape))[:, self._source]
        swapped = (dice.uniform(*shape) < SWAPPED_COLUMNS)[:, self._source]
        return torch.where(swapped, self.x.gather(0, donors), x)


def _stretch(bank: torch.Tensor, like: torch.Tensor, dice: RandomSource) -> torch.Tensor:
    size = like.numel()
    if 2 * size > len(bank):
        bank = bank.repeat(2 + size // len(bank))
    start = int(dice.host.integers(len(bank) - size))
    return bank[start : start + size].view_as(like)
