"""L2B (Zhou et al., 2024): weigh each row's label and pseudo-label by what helps clean rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelproof.training.contract import learners
from labelproof.training.loop.method import Method, Presets
from labelproof.training.loop.optimise import Descent, cosine
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.selectors import (
    agreeing_rows,
    clean_rows,
    few_columns,
    record_clean_rows,
    row_losses,
    without_lean,
)

DESCENT = Descent(lr=0.15, clip=0.25)


def alignments(losses: Tensor, clean_loss: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    """Each loss's gradient, dotted with the clean loss's. No per-row gradient is formed."""
    wanted = torch.autograd.grad(clean_loss, parameters, allow_unused=True)
    weights = torch.zeros_like(losses, requires_grad=True)
    total = (weights * losses).sum()
    found = torch.autograd.grad(total, parameters, create_graph=True, allow_unused=True)
    pairs = zip(found, wanted, strict=True)
    dots = [(mine * theirs).sum() for mine, theirs in pairs if mine is not None]
    return torch.autograd.grad(dots, weights, retain_graph=True)[0]


def bootstrap_weights(alignment: Tensor) -> Tensor:
    """Non-negative, and summing to 1 over the whole batch unless all are 0."""
    weights = alignment.clamp_min(0)
    return weights / (weights.sum() + 1e-10)


@contextmanager
def statistics_held(net: nn.Module) -> Iterator[None]:
    """Batch norm still uses each batch's statistics, but does not remember them."""
    layers: list[Any] = [
        layer for layer in net.modules() if getattr(layer, "track_running_stats", False)
    ]
    for layer in layers:
        layer.track_running_stats = False
    yield
    for layer in layers:
        layer.track_running_stats = True


@learners.register("l2b")
@dataclass(frozen=True, kw_only=True)
class L2B(Method):
    batch: int = 512
    descent: Descent = DESCENT
    warm_up: int = 10

    selects: ClassVar[bool] = True
    compiles: ClassVar[bool] = False  # A compiled net has no second derivative.
    presets: ClassVar[Presets] = {
        "cifar10": {},
        "cifar100": {"batch": 256, "descent": Descent(lr=0.15, clip=0.8)},
    }

    def train(self, run: Trainer) -> None:
        (net,) = run.new_members()
        warm_up = run.warm_up(self.warm_up, run.budget)
        clean = run.keep("clean", run.verified.clone())
        # On a table the lowest-loss rows are fitted so well that their gradient points nowhere.
        broad = few_columns(run) and not run.verified.any()
        early = run.keep("early", torch.zeros_like(run.given))
        parameters = [parameter for parameter in net.net.parameters() if parameter.requires_grad]
        for epoch in run.epochs(run.budget, cosine(), warm_up=warm_up):
            if epoch < warm_up:
                for rows in run.batches():
                    run.step(cross_entropy(net(run.view(rows))[1], run.y[rows]), net)
                if broad:
                    early += without_lean(run, run.predict(net)[0]).exp()
                continue
            if epoch == warm_up:
                clean.copy_(
                    agreeing_rows(run, early) if broad else clean_rows(run, row_losses(run, net))
                )
            clean_batches = run.stream(clean.nonzero()[:, 0], run.batch)
            for rows in run.batches(None if broad else _training_rows(run, clean)):
                sample, y = next(clean_batches), run.y[rows]
                with statistics_held(net):
                    clean_loss = cross_entropy(net(run.view(sample))[1], run.y[sample])
                h, z = net(run.view(rows))
                pseudo = z.argmax(1)
                losses = -z.log_softmax(1).gather(1, torch.stack([y, pseudo], dim=1))
                weights = bootstrap_weights(alignments(losses, clean_loss, parameters))
                trusted = ((weights[:, 0] > 0) & (pseudo == y)) | run.verified[rows]
                run.trusted[rows] = trusted
                net.trust(h, y, trusted)
                run.step((weights * losses).sum(), net)
        record_clean_rows(run, clean)


def _training_rows(run: Trainer, clean: Tensor) -> Tensor:
    """Clean rows are held out of training, except where they are over a quarter of their class."""
    needed = 4 * run.y[clean].bincount(minlength=run.k) > run.class_sizes
    return (~clean | needed[run.y]).nonzero()[:, 0]
