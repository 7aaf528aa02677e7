"""DMLP (Tu et al., 2023): purify the labels on frozen features, against a few clean rows."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from labelproof.training.contract import learners
from labelproof.training.loop.member import Member
from labelproof.training.loop.method import Method
from labelproof.training.loop.optimise import Descent, Optimiser, tenth_at
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.common import pretrain, pretraining_length, projection_head
from labelproof.training.parts.losses import balance, negative_entropy
from labelproof.training.parts.selectors import clean_rows, record_clean_rows

BLOCK, PURIFYING_EPOCHS, TRAINING = 7000, 100, 300
# The linear classifier's first four epochs on CIFAR, of seven blocks each.
FAST_STEPS = 28


def frozen_features(run: Trainer, net: Member) -> Tensor:
    """Wide vectors as they are. Else the net's: pre-trained on images, random on a table."""
    if run.wide:
        return run.x
    features = run.predict(net, nn.Identity())[1]
    run.evidence.pending.zero_()  # The head has learned nothing yet.
    return (features - features.mean(0)) / features.std().clamp_min(1e-6)


def ridge_map(features: Tensor) -> Tensor:
    """(FᵀF + ridge)⁻¹Fᵀ, which takes labels to the linear classifier that fits them."""
    gram = (features.T @ features).cpu().double()
    # The ridge grows as rows get few for their width, where a plain fit would copy every label.
    ridge = gram.diagonal().mean() * (1e-4 + len(gram) / len(features))
    inverse = torch.linalg.inv(gram + ridge * torch.eye(len(gram)))
    return inverse.float().to(features.device) @ features.T


def purify(run: Trainer, features: Tensor, clean: Tensor, replace_every: int) -> Tensor:
    """Move soft labels until the classifier that fits them also fits the clean rows."""
    blocks = run.dice.permutation(run.n).tensor_split(-(-run.n // BLOCK))
    parts = [(features[rows], ridge_map(features[rows])) for rows in blocks]
    soft = [run.given[rows].requires_grad_() for rows in blocks]
    linear = features.new_zeros(features.shape[1], run.k, requires_grad=True)
    on_labels = Optimiser(soft, Descent(0.01, 3e-4, "adam", momentum=0.5))
    on_linear = Optimiser([linear], Descent(0.006, 0, "adam"))
    clean_features, clean_labels = features[clean], run.given[clean]
    for epoch in range(PURIFYING_EPOCHS):
        for (block, to_classifier), labels in zip(parts, soft, strict=True):
            fitted = to_classifier @ labels
            judged, z = clean_features @ fitted, block @ linear
            errors = (judged - clean_labels).square().sum(1).mean()
            loss = cross_entropy(judged, clean_labels) + errors
            # A label's gradient shrinks with its block, and must keep its ratio to the decay.
            loss = (loss + balance((block @ fitted).softmax(1), run.prior)) * len(block) / BLOCK
            loss = loss + cross_entropy(z, labels.argmax(1)) + 0.4 * negative_entropy(z)
            (loss + balance(z.softmax(1), run.prior)).backward()
            on_labels.step()
            on_linear.step(1 if epoch * len(blocks) < FAST_STEPS else 0.1)
            if (epoch + 1) % replace_every == 0:
                labels.detach().copy_(run.one_hot(z.argmax(1)))
    purified = torch.empty_like(run.y)
    purified[torch.cat(blocks)] = torch.cat(soft).argmax(1)
    return torch.where(clean, run.y, purified)


@learners.register("dmlp")
@dataclass(frozen=True, kw_only=True)
class Dmlp(Method):
    """Every `replace_every` epochs a linear classifier's predictions replace the soft labels."""

    paper_epochs: int = 1000 + TRAINING
    replace_every: int = 20

    phases: ClassVar[int] = 2
    selects: ClassVar[bool] = True

    def train(self, run: Trainer) -> None:
        (net,) = run.new_members(1, projection_head)
        first, second = run.split(pretraining_length(run, TRAINING) if run.images else 0, TRAINING)
        pretrain(run, net, first)
        net.descend(run.descent)
        clean = run.keep("clean", run.verified.clone())
        for epoch in run.epochs(second, tenth_at(0.5)):
            if epoch == 0:
                features = pad(frozen_features(run, net), (0, 1), value=1.0)
                fit = features @ (ridge_map(features) @ run.given)
                clean.copy_(clean_rows(run, cross_entropy(fit, run.y, reduction="none")))
                run.labels.copy_(purify(run, features, clean, self.replace_every))
            for rows in run.batches():
                h, z = net(run.view(rows))
                net.trust(h, run.labels[rows])
                run.evidence.add(z, rows)
                run.step(cross_entropy(z, run.labels[rows]), net)
        record_clean_rows(run, clean)
