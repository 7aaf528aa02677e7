"""SOP+ (Liu et al., 2022): per-row parameters absorb wrong labels, so that the net need not."""

from dataclasses import dataclass, field
from typing import ClassVar, cast

import torch
from torch import Tensor
from torch.nn.functional import kl_div, normalize

from labelproof.training.contract import learners
from labelproof.training.loop.method import Method, Presets
from labelproof.training.loop.optimise import DefaultDescent, Descent, cosine
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.losses import prior_penalty


@learners.register("sop+")
@dataclass(frozen=True, kw_only=True)
class SopPlus(Method):
    """A row's u² adds to its label's probability, and its v² takes from the other classes'."""

    descent: Descent = field(default=DefaultDescent(weight_decay=1e-3))
    lr_u: float = 1.0
    lr_v: float = 10.0

    presets: ClassVar[Presets] = {
        "cifar10": {},
        "cifar100": {},
        "cifar100-asym": {"lr_u": 0.1, "lr_v": 100},
    }

    def train(self, run: Trainer) -> None:
        (model,) = run.new_members()
        # At exactly zero they would have no gradient, which is what a verified row should have.
        free = ~run.verified[:, None]
        # Wide vectors are memorised long before u could grow from the paper's start.
        std = 0.03 if run.wide else 1e-8
        all_u = run.keep("u", std * run.dice.normal(run.n, 1) * free)
        all_v = run.keep("v", std * run.dice.normal(run.n, run.k) * free)
        # They move once an epoch, by a gradient that is divided by the batch size.
        speed_up = self.paper_epochs / run.budget * run.batch / self.batch
        for _ in run.epochs(run.budget, cosine(floor=0.01)):
            for rows in run.batches():
                n, u, v = len(rows), all_u[rows].requires_grad_(), all_v[rows].requires_grad_()
                h, z = model(torch.cat([run.view(rows), run.view(rows, "autoaugment+cutout")]))
                model.trust(h[:n], run.y[rows])
                run.tracker.update(z[:n], rows)
                run.step(self.loss(run, z[:n], z[n:], run.given[rows], u, v), model)
                for stored, own, lr in ((all_u, u, self.lr_u), (all_v, v, self.lr_v)):
                    stored.index_add_(0, rows, cast(Tensor, own.grad), alpha=-lr * speed_up)

    def loss(
        self, run: Trainer, weak: Tensor, strong: Tensor, given: Tensor, u: Tensor, v: Tensor
    ) -> Tensor:
        added, taken = (u.square() * given).clamp(max=1), (v.square() * (1 - given)).clamp(max=1)
        p = weak.softmax(1)
        explained = normalize((p + added - taken.detach()).clamp_min(1e-4), p=1)
        residual = run.one_hot(weak.argmax(1)) + added - taken - given
        return (
            (residual.square() - given * explained.log()).sum(1).mean()
            + 0.9 * kl_div(strong.log_softmax(1), p.detach(), reduction="batchmean")
            + 0.1 * prior_penalty(explained, run.prior)
        )
