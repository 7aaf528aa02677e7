"""ProMix (Xiao et al., 2023): grow a small trusted set, and train on it without class bias."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from labelproof.training.contract import learners
from labelproof.training.loop.member import Member
from labelproof.training.loop.method import Method, Presets
from labelproof.training.loop.optimise import Descent, cosine
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import Mix, fill_from, ramp
from labelproof.training.parts.losses import cross_entropy_where, negative_entropy, sharpen
from labelproof.training.parts.selectors import (
    clean_probability,
    lowest_by_class,
    revise_prior,
    row_losses,
    settle,
)

DESCENT = Descent(lr=0.05)


@dataclass(frozen=True)
class Selection:
    """One net's view of a batch. `bias` (2, K) is κ log π, for trusted and for untrusted rows."""

    trusted: Tensor
    labels: Tensor
    bias: Tensor


@learners.register("promix")
@dataclass(frozen=True, kw_only=True)
class ProMix(Method):
    """`quota` is ρ. None means 0.9 of the share that a loss mixture trusts after the warm-up."""

    paper_epochs: int = 600
    batch: int = 256
    descent: Descent = DESCENT
    warm_up: int = 10
    penalise_confidence: bool = False
    quota: float | None = None
    confident: float = 0.99
    debias: float = 0.8

    selects: ClassVar[bool] = True
    presets: ClassVar[Presets] = {
        "cifar10": {"quota": 0.5},
        "cifar10-sym20": {"quota": 0.7},
        "cifar10-sym80": {"quota": 0.2},
        "cifar10-sym90": {"quota": 0.1},
        "cifar10-asym": {"quota": 0.5, "penalise_confidence": True},
        "cifar100": {"quota": 0.5, "warm_up": 30, "confident": 0.95, "debias": 0.5},
        "cifar100-sym20": {"quota": 0.7, "warm_up": 30, "confident": 0.95, "debias": 0.5},
    }

    def train(self, run: Trainer) -> None:
        nets = run.new_members(2, lambda width: {"auxiliary": nn.Linear(width, run.k)})
        warm_up = run.warm_up(self.warm_up, run.budget)
        quota = run.keep("quota", torch.tensor(self.quota or 0.0))
        priors = run.keep("priors", run.prior.repeat(2, 2, 1))
        for epoch in run.epochs(run.budget, cosine(floor=1e-3), warm_up=warm_up):
            if epoch < warm_up:
                for rows in run.batches():
                    run.step(self.warm_up_loss(nets, run.view(rows), run.y[rows]), *nets)
                continue
            if epoch == warm_up:
                revise_prior(run, nets)
                priors.copy_(run.prior)
            losses = [row_losses(run, net) for net in nets]
            if epoch == warm_up and self.quota is None:
                quota.fill_(
                    0.9
                    * (clean_probability(run, losses[0] + losses[1]) > 0.5).float().mean().item()
                )
            quotas = (float(quota) * run.n * run.prior - 1e-3).ceil()
            base = [settle(run, lowest_by_class(loss, run.y, quotas), loss) for loss in losses]
            share = float((run.trusted if epoch > warm_up else base[0]).float().mean())
            for rows in run.batches():
                within = [mask[rows] for mask in base]
                mixed = max(2, round(share * run.batch))
                run.step(self.loss(run, nets, rows, within, priors, mixed), *nets)
        run.details["quota"] = float(quota)

    def warm_up_loss(self, nets: list[Member], x: Tensor, y: Tensor) -> Tensor:
        logits = torch.cat([net(x)[1] for net in nets])
        penalty = negative_entropy(logits) if self.penalise_confidence else 0
        return len(nets) * (cross_entropy(logits, y.repeat(len(nets))) + penalty)

    def loss(
        self,
        run: Trainer,
        nets: list[Member],
        rows: Tensor,
        base: list[Tensor],
        priors: Tensor,
        mixed: int,
    ) -> Tensor:
        n, weak = len(rows), run.view(rows)
        views = torch.cat([weak, run.view(rows, "randaugment")])
        outputs = [net(views) for net in nets]
        p = torch.stack([z[:n].detach().softmax(1) for _, z in outputs])
        total = p.new_zeros(())
        for own, (net, (h, z)) in enumerate(zip(nets, outputs, strict=True)):
            # Against uneven classes, only a lean away from their frequencies counts as bias.
            bias = self.debias * (priors[own].clamp_min(1e-8) / run.prior.clamp_min(1e-8)).log()
            chosen = self.select(run, p, own, run.y[rows], base[own], bias)
            net.trust(h[:n], chosen.labels, chosen.trusted)
            total = total + self.trusted_loss(run, net, weak, h, chosen, mixed)
            total = total + self.untrusted_loss(run, net, h, z[:n].detach(), chosen)
            groups = torch.stack([chosen.trusted, ~chosen.trusted]).float()
            sizes = groups.sum(1, keepdim=True)
            step = (1 - 0.9999**run.paper_steps_per_step) * (sizes > 0)
            priors[own].lerp_(groups @ p[own] / sizes.clamp_min(1), step)
        run.trusted[rows], run.labels[rows] = chosen.trusted, chosen.labels
        return total

    def select(
        self, run: Trainer, p: Tensor, own: int, y: Tensor, base: Tensor, bias: Tensor
    ) -> Selection:
        """To the quota add labels that the net is sure of, and late on, guesses that both are."""
        trusted = base | (p[own].gather(1, y[:, None])[:, 0] > self.confident)
        if run.time < run.budget - run.scaled(250):
            return Selection(trusted, y, bias)
        confidence, guesses = p.max(2)
        agreed = (confidence > self.confident).all(0) & (guesses[0] == guesses[1]) & ~trusted
        ranks = (confidence.mean(0) * agreed).argsort(descending=True).argsort()
        added = agreed & (ranks < int(0.9 * len(y)) - trusted.sum())
        guess = (p[own].log() - bias[0]).argmax(1)
        return Selection(trusted | added, torch.where(added, guess, y), bias)

    def trusted_loss(
        self, run: Trainer, net: Member, weak: Tensor, h: Tensor, chosen: Selection, mixed: int
    ) -> Tensor:
        """For both heads: the weak view, then with weight γ the strong view, mixup and FMix."""
        picks, targets = fill_from(chosen.trusted, mixed), run.one_hot(chosen.labels)
        x, mix = weak[picks], Mix.draw(run.dice, mixed, alpha=4)
        fmix = Mix.draw(run.dice, mixed, alpha=1, mostly_own=False)
        patched = torch.where(run.augment.region(fmix.own, run.dice), x, x[fmix.partner])
        h = torch.cat([h, net.features(torch.cat([mix(x), patched]))])
        gamma = ramp(int(run.time), run.ramp_length(50))
        each = chosen.trusted / chosen.trusted.sum().clamp_min(1)
        blends = torch.cat([mix(targets[picks]), fmix(targets[picks])]) * chosen.trusted.any()
        targets = targets * each[:, None]
        weighted = torch.cat([targets, gamma * targets, gamma / mixed * blends])
        logits = torch.stack([net.net.head(h), net.heads["auxiliary"](h)]) + chosen.bias[0]
        return -(logits.log_softmax(2) * weighted).sum()

    def untrusted_loss(
        self, run: Trainer, net: Member, h: Tensor, z: Tensor, chosen: Selection
    ) -> Tensor | float:
        """Only the auxiliary head learns from guesses, and only in the first sixth of the run."""
        epoch = int(run.time)
        if epoch >= run.scaled(100):
            return 0.0
        targets = sharpen((z - chosen.bias[1]).softmax(1))
        weak, strong = (
            cross_entropy_where(logits + chosen.bias[1], targets, ~chosen.trusted)
            for logits in net.heads["auxiliary"](h).chunk(2)
        )
        return 0.1 * epoch / run.scaled(100) * (weak + ramp(epoch, run.ramp_length(50)) * strong)
