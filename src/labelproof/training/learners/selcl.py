"""Sel-CL+ (Li et al., 2022): MOIT+, contrasting only the pairs that look right."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from labelproof.training.contract import learners
from labelproof.training.learners.moit import TEMPERATURE, MixedViews, MoitPlus, Pairs
from labelproof.training.loop.member import Member
from labelproof.training.loop.method import Presets
from labelproof.training.loop.optimise import tenth_at
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import EMBEDDING, Average, Memory

ROWS_PER_CLASS = 256


def confident_pairs(u: Tensor, y: Tensor, trusted: Tensor, quantile: float) -> Pairs:
    """Rows of one label pair up if both are trusted, or if they are as close as trusted pairs are.

    Pairs are decided batch by batch from the embeddings `u`, so no n × n matrix is kept.
    """
    similarities = [u.new_ones(1)]
    for label in y[trusted].unique():
        members = u[trusted & (y == label)]
        members = members[:: 1 + len(members) // ROWS_PER_CLASS]
        above = torch.triu_indices(len(members), len(members), 1, device=u.device)
        similarities.append((members @ members.T)[above[0], above[1]])
    pooled = torch.cat(similarities)
    bar = pooled.kthvalue(1 + int(quantile * (len(pooled) - 1))).values

    def pairs(rows: Tensor, others: Tensor) -> Tensor:
        sure = (trusted[rows, None] & trusted[others]) | (u[rows] @ u[others].T >= bar)
        return (sure & (y[rows, None] == y[others])) | (rows[:, None] == others)

    return pairs


def momentum_contrast(queries: Tensor, keys: Tensor, negatives: Tensor) -> Tensor:
    """Row by row, and free of labels."""
    logits = torch.cat([(queries * keys).sum(1, keepdim=True), queries @ negatives.T], dim=1)
    return -(logits / TEMPERATURE).log_softmax(1)[:, 0]


def similarity_loss(p: Tensor, is_pair: Tensor) -> Tensor:
    """Two rows' predictions should agree exactly when they are a pair."""
    agreement = (p @ p.T).clamp(1e-6, 1 - 1e-6)
    losses = -(is_pair * agreement.log() + (1 - is_pair) * (1 - agreement).log())
    return (losses.sum() - losses.trace()) / (len(p) * (len(p) - 1))


@learners.register("sel-cl+")
@dataclass(frozen=True, kw_only=True)
class SelClPlus(MoitPlus):
    """`quantile` is α and `pair_quantile` is β."""

    pair_quantile: float = 0.25

    presets: ClassVar[Presets] = {
        "cifar10": {},
        "cifar100": {"quantile": 0.75, "pair_quantile": 0.35},
        "cifar100-asym": {"quantile": 0.25, "pair_quantile": 0},
    }

    def represent(self, run: Trainer, net: Member, memory: Memory, epochs: int) -> None:
        average = run.keep("average", Average(net))
        negatives = run.keep(
            "negatives", Memory(min(10_000, run.n // 5 + 1), EMBEDDING, run.device)
        )
        warm_up = run.warm_up(1, epochs)
        for epoch in run.epochs(epochs, tenth_at(0.5, 0.8), last=False):
            if epoch >= warm_up:
                u = self.select(run, net)[1]
                pairs = confident_pairs(u, run.y, run.trusted, self.pair_quantile)
                trusted = run.stream(run.trusted.nonzero()[:, 0], run.batch)
            for rows in run.batches():
                n, views = len(rows), MixedViews(run, rows)
                h = average.member.features(torch.cat([views.plain[n:], views.x]))
                keys, lagged = normalize(average.member.heads["project"](h)).split([n, 2 * n])
                if epoch < warm_up:
                    queries = normalize(net.heads["project"](net.features(views.plain[:n])))
                    loss = momentum_contrast(queries, keys, negatives.vectors).mean()
                else:
                    clean = MixedViews(run, next(trusted))
                    loss = self.loss(run, net, views, clean, keys, pairs, (memory, negatives))
                run.step(loss, net)
                average.follow(0.999**run.paper_steps_per_step)
                memory.push(lagged, rows.repeat(2))
                negatives.push(keys, rows)

    def loss(
        self,
        run: Trainer,
        net: Member,
        views: MixedViews,
        clean: MixedViews,
        keys: Tensor,
        pairs: Pairs,
        memories: tuple[Memory, Memory],
    ) -> Tensor:
        (memory, negatives), rows, n = memories, views.rows, len(views.rows)
        h, z = net(torch.cat([views.x, views.plain[:n], clean.x]))
        u, queries = normalize(net.heads["project"](h[: 3 * n])).split([2 * n, n])
        paired = pairs(rows, rows)
        alone = paired.sum(1) == 1
        return (
            views.contrast(u, pairs)
            + views.contrast(u, pairs, memory)
            + (momentum_contrast(queries, keys, negatives.vectors) * alone).mean()
            + cross_entropy(z[3 * n :], clean.blend(run.given[clean.rows]))
            + 0.01
            * similarity_loss(z[: 2 * n].softmax(1), views.blend(paired.float().repeat(1, 2)))
        )
