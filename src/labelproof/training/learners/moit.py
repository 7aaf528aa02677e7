"""MOIT+ (Ortego et al., 2021): contrast mixed views, trust what neighbours agree on, fine-tune."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, embedding_bag, normalize

from labelproof.training.contract import learners
from labelproof.training.loop.member import Member, Unmixed
from labelproof.training.loop.method import Method
from labelproof.training.loop.optimise import Descent, tenth_at
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import EMBEDDING, Memory, Mix
from labelproof.training.parts.losses import pair_log_odds, spread
from labelproof.training.parts.selectors import lowest_by_class, neighbours, settle

TEMPERATURE = 0.1
DESCENT = Descent(lr=0.1, weight_decay=1e-4)

Pairs = Callable[[Tensor, Tensor], Tensor]
"""From two lists of row numbers to the matrix of which are positive pairs."""


class MixedViews:
    """Two SimCLR views of a batch, `plain`, and the same with each view mixed on its own, `x`."""

    def __init__(self, run: Trainer, rows: Tensor) -> None:
        self.rows, self.plain = rows, run.view(rows, "simclr", copies=2)
        self.mixes = [Mix.draw(run.dice, len(rows), alpha=1) for _ in range(2)]
        halves = zip(self.mixes, self.plain.chunk(2), strict=True)
        self.x = torch.cat([mix(half) for mix, half in halves])

    def blend(self, values: Tensor) -> Tensor:
        """Per-row values as the two views mix them."""
        return torch.cat([mix(values) for mix in self.mixes])

    def contrast(self, u: Tensor, pairs: Pairs, memory: Memory | None = None) -> Tensor:
        """Each view is pulled to its own row's positives and its partner's, in their shares."""
        if memory is not None:
            weights = self.blend(spread(pairs(self.rows, memory.rows)))
            return -(weights * pair_log_odds(u, TEMPERATURE, memory.vectors)).sum(1).mean()
        positives = pairs(self.rows, self.rows.repeat(2))
        others = ~torch.eye(len(u), dtype=torch.bool, device=u.device).view(2, -1, len(u))
        weights = torch.cat(
            [
                torch.lerp(spread(positives[mix.partner] & mask), spread(positives & mask), mix.own)
                for mix, mask in zip(self.mixes, others, strict=True)
            ]
        )
        return -(weights * pair_log_odds(u, TEMPERATURE)).sum(1).mean()


def select_by_neighbours(run: Trainer, u: Tensor, quantile: float) -> Tensor:
    """Vote, vote again with the winners, and give every class the same quota."""
    _, nearest = neighbours(run, u, 250)
    winners = run.one_hot(embedding_bag(nearest, run.given).argmax(1))
    shares = embedding_bag(nearest, winners)
    agreeing = run.y[shares.argmax(1) == run.y].bincount(minlength=run.k)
    level = (agreeing / run.prior)[run.class_sizes > 0].quantile(quantile)
    doubt = -(shares * run.given).sum(1)
    return settle(run, lowest_by_class(doubt, run.y, (level * run.prior).round()), doubt)


@learners.register("moit+")
@dataclass(frozen=True, kw_only=True)
class MoitPlus(Method):
    paper_epochs: int = 320
    descent: Descent = DESCENT
    quantile: float = 0.5

    phases: ClassVar[int] = 2
    selects: ClassVar[bool] = True

    def train(self, run: Trainer) -> None:
        (net,) = run.new_members(1, lambda width: {"project": nn.Linear(width, EMBEDDING)})
        memory = run.keep("memory", Memory(min(200 * run.k, 2 * run.n), EMBEDDING, run.device))
        first, second = run.split(250, 70)
        self.represent(run, net, memory, first)
        self.fine_tune(run, net, second)

    def select(self, run: Trainer, net: Member) -> tuple[Tensor, Tensor]:
        """Set the trusted rows, and return every row's logits and embedding."""
        z, v = run.predict(net, net.heads["project"])
        run.trusted.copy_(select_by_neighbours(run, normalize(v), self.quantile))
        return z, normalize(v)

    def represent(self, run: Trainer, net: Member, memory: Memory, epochs: int) -> None:
        def same_label(rows: Tensor, others: Tensor) -> Tensor:
            return run.y[rows, None] == run.y[others]

        select_from = run.scaled(130) if run.images else run.warm_up(1, epochs)
        for epoch in run.epochs(epochs, tenth_at(0.5, 0.8), last=False):
            targets = run.given
            if epoch >= select_from:
                p = self.select(run, net)[0].softmax(1)
                targets = torch.where(run.trusted[:, None], run.given, p)
            for rows in run.batches():
                views = MixedViews(run, rows)
                h, z = net(views.x)
                u = normalize(net.heads["project"](h))
                loss = cross_entropy(z, views.blend(targets[rows])) + views.contrast(u, same_label)
                if epoch >= run.scaled(3):
                    loss = loss + views.contrast(u, same_label, memory)
                run.step(loss, net)
                memory.push(u, rows.repeat(2))

    def fine_tune(self, run: Trainer, net: Member, epochs: int) -> None:
        """A new classifier on the trusted rows alone, later with a fifth of its own guess."""
        run.new_head(net)
        # A new head needs its steps, so a short run takes larger ones.
        net.descend(Descent(lr=min(0.02, 0.001 * run.paper_steps_per_step), weight_decay=1e-4))
        for epoch in run.epochs(epochs):
            if epoch == 0:
                self.select(run, net)
            targets = run.given
            if epoch >= max(1, round(epochs * 30 / 70)):
                targets = 0.8 * targets + 0.2 * run.one_hot(run.predict(net)[0].argmax(1))
            for rows in run.batches(run.trusted.nonzero()[:, 0]):
                x, mix = run.view(rows), Mix.draw(run.dice, len(rows), alpha=1)
                _, z = net(mix(x), Unmixed(x, run.y[rows]))
                run.step(cross_entropy(z, mix(targets[rows])), net)
