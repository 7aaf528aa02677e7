"""BR (Smart and Carneiro, 2023): bootstrap a clean set, then learn how labels relate to truth."""

from dataclasses import dataclass
from typing import ClassVar, cast

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from labelproof.nn.backbones.neck import WIDTH, LabelNeck
from labelproof.training.contract import learners
from labelproof.training.loop.member import Member, Unmixed
from labelproof.training.loop.method import Method
from labelproof.training.loop.optimise import Descent, cosine, tenth_at
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import (
    Average,
    Mix,
    pretrain,
    pretraining_length,
    projection_head,
)
from labelproof.training.parts.selectors import lowest_by_class

# FixMatch's 100,000 steps of 192 untrusted rows are 384 passes over CIFAR.
BOOTSTRAP, FIXMATCH, FINAL = 60, 384, 300


def logits(
    run: Trainer,
    net: Member,
    x: Tensor,
    labels: Tensor,
    dropout: bool = True,
    unmixed: Unmixed | None = None,
) -> Tensor:
    """The net's logits when it also reads these label vectors."""

    def body(x: Tensor) -> Tensor:
        kept = (run.dice.uniform(len(x), 2 * WIDTH) >= 0.2) / 0.8 if dropout else 1.0
        neck = cast(LabelNeck, net.net.body)
        return neck.join(neck.encoder(x), pad(labels, (0, 0, 0, len(x) - len(labels))), kept)

    return net(x, unmixed, body)[1]


def half_hidden(run: Trainer, rows: Tensor) -> Tensor:
    return run.given[rows] * (run.dice.uniform(len(rows), 1) < 0.5)


def bootstrap_sample(run: Trainer, p: Tensor) -> tuple[Tensor, Tensor]:
    """Predicted labels, and the chance of drawing each row as clean: 0 for an untrusted one."""
    confidence, predicted = torch.where(run.verified[:, None], run.given, p).max(1)
    cells = predicted * run.k + run.y
    sure = lowest_by_class(-confidence, predicted, 0.9 * predicted.bincount(minlength=run.k))
    counts = cells[sure].bincount(minlength=run.k**2).view(run.k, run.k)
    prior = run.prior.clamp_min(1 / run.n)[:, None]
    joint = (prior * counts / counts.sum(1, keepdim=True).clamp_min(1)).flatten()
    trusted = lowest_by_class(-confidence, cells, (0.1 * run.n * joint).round())
    trusted |= (confidence > 0.99) | lowest_by_class(-confidence, predicted, run.y.new_ones(run.k))
    per_row = joint / cells[trusted].bincount(minlength=run.k**2).clamp_min(1)
    return predicted, (per_row[cells] + 1e-9) * trusted


@learners.register("br")
@dataclass(frozen=True, kw_only=True)
class Br(Method):
    paper_epochs: int = 1000 + BOOTSTRAP + FIXMATCH + FINAL
    batch: int = 64

    phases: ClassVar[int] = 4
    selects: ClassVar[bool] = True

    def descent_for(self, run: Trainer) -> Descent:
        """The higher rate for tables makes BR's neck diverge."""
        return self.descent

    def train(self, run: Trainer) -> None:
        (net,) = run.new_members(1, neck=True, heads=projection_head)
        # In a short run, the paper's share would end the bootstrap before the net had learned.
        later = BOOTSTRAP if run.schedule.preset or run.wide else FINAL, FIXMATCH, FINAL
        epochs = run.split(pretraining_length(run, sum(later)), *later)
        pretrain(run, net, epochs[0], cast(LabelNeck, net.net.body).encoder)
        self.bootstrap(run, net, epochs[1])
        self.fixmatch(run, net, epochs[2])
        self.retrain(run, net, epochs[3])

    def bootstrap(self, run: Trainer, net: Member, epochs: int) -> None:
        """Train briefly, on strong views, without reading labels as inputs."""
        net.descend(self.descent)
        first_drop = min(50 / 60, max(5 / 60, 200 / (epochs * run.steps_per_pass())))
        for _ in run.epochs(epochs, tenth_at(first_drop, 50 / 60), last=False):
            for rows in run.batches():
                mix = Mix.draw(run.dice, len(rows), alpha=0.2)
                z = logits(run, net, mix(run.view(rows, "randaugment")), run.given[:0])
                run.step(cross_entropy(z, mix(run.given[rows])), net)

    def fixmatch(self, run: Trainer, net: Member, epochs: int) -> None:
        net.descend(self.descent)
        average = run.keep("average", Average(net))
        chances = run.keep("chances", torch.zeros(run.n, device=run.device))
        steps = run.steps_per_pass(size=3 * run.batch)
        for epoch in run.epochs(epochs, cosine(floor=0.2), last=False):
            if epoch == 0:
                passes = [self.sample(run, net) for _ in range(min(25, 2 + run.budget // 8))]
                predicted, drawn = bootstrap_sample(run, torch.stack(passes).mean(0))
                run.labels.copy_(predicted)
                chances.copy_(drawn)
            draws = torch.multinomial(
                chances, steps * run.batch, True, generator=run.dice.generator
            )
            untrusted = run.stream((chances == 0).nonzero()[:, 0], 3 * run.batch)
            for step in run.pace(steps):
                run.step(self.fixmatch_loss(run, net, draws[step::steps], next(untrusted)), net)
                average.follow(0.999 ** (100_000 / (epochs * steps)))
            if epoch == epochs - 1:
                average.replace_original()

    def fixmatch_loss(self, run: Trainer, net: Member, x: Tensor, u: Tensor) -> Tensor:
        """One pass: trusted rows, untrusted rows' strong views and, for guesses, weak ones."""
        if not len(u):
            return cross_entropy(logits(run, net, run.view(x), half_hidden(run, x)), run.labels[x])
        inputs = torch.cat([run.view(x), run.view(u, "randaugment"), run.view(u)])
        labels = torch.cat([half_hidden(run, torch.cat([x, u])), run.given[u]])
        trusted, strong, weak = logits(run, net, inputs, labels).split([len(x), len(u), len(u)])
        confidence, guesses = weak.detach().softmax(1).max(1)
        guessed = cross_entropy(strong, guesses, reduction="none") * (confidence >= 0.95)
        return cross_entropy(trusted, run.labels[x]) + guessed.mean()

    def retrain(self, run: Trainer, net: Member, epochs: int) -> None:
        """Relabel every row from its input and its given label, and train on that."""
        net.descend(self.descent)
        for epoch in run.epochs(epochs, cosine(floor=0.01)):
            if epoch == 0:
                relabelled = self.sample(run, net, reads_labels=True).argmax(1)
                run.labels.copy_(torch.where(run.verified, run.y, relabelled))
            for rows in run.batches():
                x, mix = run.view(rows), Mix.draw(run.dice, len(rows), alpha=1)
                unmixed = Unmixed(x, run.labels[rows])
                z = logits(run, net, mix(x), mix(half_hidden(run, rows)), unmixed=unmixed)
                run.step(cross_entropy(z, mix(run.one_hot(run.labels[rows]))), net)

    @torch.no_grad()
    def sample(self, run: Trainer, net: Member, reads_labels: bool = False) -> Tensor:
        """Probabilities: from plain views and labels, or else from weak views under dropout."""
        net.eval()
        z = [
            logits(run, net, run.view(rows, "plain"), run.given[rows], dropout=False)
            if reads_labels
            else logits(run, net, run.view(rows), run.given[:0])
            for rows in run.chunks()
        ]
        net.train()
        return torch.cat(z).softmax(1)
