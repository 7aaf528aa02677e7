"""BR (Smart and Carneiro, 2023): bootstrap a clean set, then learn how labels relate to truth."""

from dataclasses import dataclass, replace
from typing import ClassVar, cast

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from labelproof.nn.backbones.mlp import NECK_WIDTH, LabelNeck
from labelproof.training.contract import learners
from labelproof.training.loop.method import Method
from labelproof.training.loop.model import Model, Unmixed
from labelproof.training.loop.optimise import Descent, cosine, step_decay
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import Ema, Mix, pretrain, projection_head
from labelproof.training.parts.selectors import lowest_by_class

# FixMatch's 100,000 steps of 192 untrusted rows are 384 passes over CIFAR.
BOOTSTRAP, FIXMATCH, FINAL = 60, 384, 300


def logits(
    run: Trainer,
    model: Model,
    x: Tensor,
    labels: Tensor,
    dropout: bool = True,
    unmixed: Unmixed | None = None,
) -> Tensor:
    """The net's logits when it also reads these label vectors."""

    def backbone(x: Tensor) -> Tensor:
        kept = (run.dice.uniform(len(x), 2 * NECK_WIDTH) >= 0.2) / 0.8 if dropout else 1.0
        return model.net.body(x, pad(labels, (0, 0, 0, len(x) - len(labels))), kept)

    return model(x, unmixed, backbone)[1]


def half_masked(run: Trainer, rows: Tensor) -> Tensor:
    """One-hot given labels, of which a random half are zero."""
    return run.given[rows] * (run.dice.uniform(len(rows), 1) < 0.5)


def bootstrap_sample(run: Trainer, p: Tensor) -> tuple[Tensor, Tensor]:
    """Predicted labels, and the chance of drawing each row as clean: 0 for an untrusted one."""
    confidence, predicted = torch.where(run.verified[:, None], run.given, p).max(1)
    pairs = predicted * run.k + run.y
    sure = lowest_by_class(-confidence, predicted, 0.9 * predicted.bincount(minlength=run.k))
    counts = pairs[sure].bincount(minlength=run.k**2).view(run.k, run.k)
    prior = run.prior.clamp_min(1 / run.n)[:, None]
    joint = (prior * counts / counts.sum(1, keepdim=True).clamp_min(1)).flatten()
    trusted = lowest_by_class(-confidence, pairs, (0.1 * run.n * joint).round())
    trusted |= (confidence > 0.99) | lowest_by_class(-confidence, predicted, run.y.new_ones(run.k))
    per_row = joint / pairs[trusted].bincount(minlength=run.k**2).clamp_min(1)
    return predicted, (per_row[pairs] + 1e-9) * trusted


@learners.register("br")
@dataclass(frozen=True, kw_only=True)
class Br(Method):
    paper_epochs: int = 1000 + BOOTSTRAP + FIXMATCH + FINAL
    batch: int = 64

    phases: ClassVar[int] = 4
    selects: ClassVar[bool] = True

    def descent_for(self, run: Trainer) -> Descent:
        """BR's neck diverges at the rate for tables, and learns slowly at the fast net's."""
        usual = super().descent_for(run)
        if run.configuration.fast_schedule and usual is not self.descent:
            return replace(usual, lr=usual.lr / 4)
        return self.descent

    def train(self, run: Trainer) -> None:
        (model,) = run.new_members(1, neck=True, heads=projection_head)
        # In a short run, the paper's share would end the bootstrap before the net had learned.
        later = [FINAL if run.configuration.long_bootstrap else BOOTSTRAP, FIXMATCH, FINAL]
        first, second, third = pretrain(run, model, later, cast(LabelNeck, model.net.body).encoder)
        self.bootstrap(run, model, first)
        self.fixmatch(run, model, second)
        self.retrain(run, model, third)

    def bootstrap(self, run: Trainer, model: Model, epochs: int) -> None:
        """Train briefly, on strong views, without reading labels as inputs."""
        first_drop = min(50 / 60, max(5 / 60, 200 / (epochs * run.steps_per_pass())))
        step = run.captured(self.bootstrap_step, model)
        run.repeat(step, epochs, step_decay(first_drop, 50 / 60), last=False)

    def bootstrap_step(self, run: Trainer, model: Model, rows: Tensor) -> None:
        mix = Mix.draw(run.dice, len(rows), alpha=0.2)
        z = logits(run, model, mix(run.view(rows, "randaugment")), run.given[:0])
        run.step(cross_entropy(z, mix(run.given[rows])), model)

    def fixmatch(self, run: Trainer, model: Model, epochs: int) -> None:
        model.reset_optimiser(run.descent)
        ema = run.keep("ema", Ema(model))
        weights = run.keep("weights", torch.zeros(run.n, device=run.device))
        steps = run.steps_per_pass(size=3 * run.batch)
        step = run.captured(self.fixmatch_step, model, ema, 0.999 ** (100_000 / (epochs * steps)))
        for epoch in run.epochs(epochs, cosine(floor=0.2), last=False):
            if epoch == 0:
                passes = [self.sample(run, model) for _ in range(min(25, 2 + run.budget // 8))]
                predicted, drawn = bootstrap_sample(run, torch.stack(passes).mean(0))
                run.labels.copy_(predicted)
                weights.copy_(drawn)
            draws = torch.multinomial(
                weights, steps * run.batch, True, generator=run.dice.generator
            )
            untrusted = run.stream((weights == 0).nonzero()[:, 0], 3 * run.batch)
            for index in run.steps(steps):
                step(draws[index::steps], next(untrusted))
            if epoch == epochs - 1:
                model.load_state_dict(ema.model.state_dict(), strict=False)

    def fixmatch_step(
        self, run: Trainer, model: Model, ema: Ema, decay: float, x: Tensor, u: Tensor
    ) -> None:
        """One pass: trusted rows, untrusted rows' strong views and, for guesses, weak ones."""
        views = [run.view(x), run.view(u, "randaugment"), run.view(u)] if len(u) else [run.view(x)]
        labels = torch.cat([half_masked(run, torch.cat([x, u])), run.given[u]])
        z = logits(run, model, torch.cat(views), labels)
        trusted, strong, weak = z.split([len(x), len(u), len(u)])
        loss = cross_entropy(trusted, run.labels[x])
        if len(u):
            confidence, guesses = weak.detach().softmax(1).max(1)
            loss += (cross_entropy(strong, guesses, reduction="none") * (confidence >= 0.95)).mean()
        run.step(loss, model)
        ema.update(decay)

    def retrain(self, run: Trainer, model: Model, epochs: int) -> None:
        """Relabel every row from its input and its given label, and train on that."""
        model.reset_optimiser(run.descent)
        step = run.captured(self.training_step, model)
        for epoch in run.epochs(epochs, cosine(floor=0.01)):
            if epoch == 0:
                relabelled = self.sample(run, model, reads_labels=True).argmax(1)
                run.labels.copy_(torch.where(run.verified, run.y, relabelled))
            for rows in run.batches():
                step(rows)

    def training_step(self, run: Trainer, model: Model, rows: Tensor) -> None:
        view, alpha = run.configuration.br_last_phase
        x, mix = run.view(rows, view), Mix.draw(run.dice, len(rows), alpha)
        unmixed = Unmixed(x if view == "weak" else run.view(rows), run.labels[rows])
        z = logits(run, model, mix(x), mix(half_masked(run, rows)), unmixed=unmixed)
        run.step(cross_entropy(z, mix(run.one_hot(run.labels[rows]))), model)

    @torch.no_grad()
    def sample(self, run: Trainer, model: Model, reads_labels: bool = False) -> Tensor:
        """Probabilities: from plain views and labels, or else from weak views under dropout."""
        model.eval()
        z = [
            logits(run, model, run.view(rows, "plain"), run.given[rows], dropout=False)
            if reads_labels
            else logits(run, model, run.view(rows), run.given[:0])
            for rows in run.chunks()
        ]
        model.train()
        return torch.cat(z).softmax(1)
