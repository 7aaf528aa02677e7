"""Predictions for the training rows that have not memorised their labels."""

import torch
from torch import Tensor, nn

PASSES = 8


class Evidence(nn.Module):
    """An average of the probabilities seen during training."""

    total: Tensor
    pending: Tensor

    def __init__(self, y: Tensor, n_classes: int) -> None:
        super().__init__()
        self.y = y
        self.register_buffer("total", torch.zeros(len(y), n_classes, device=y.device))
        self.register_buffer("pending", torch.zeros_like(self.total))

    def add(self, logits: Tensor, rows: Tensor | None = None) -> None:
        """Count logits that a learner has anyway, for unmixed views of `rows` or of all rows."""
        if rows is None:
            self.pending += logits.detach().softmax(1)
        else:
            self.pending.index_add_(0, rows, logits.detach().softmax(1))

    def wants_a_pass(self, epoch: int, count: int) -> bool:
        due = (count - 1 - epoch) % -(-count // PASSES) == 0
        return due and not self.pending.sum(1).all()

    def close_epoch(self, epoch: int, count: int) -> None:
        mass = self.pending.sum(1, keepdim=True)
        if mass.all():
            self.total += self.pending / mass
        self.pending.zero_()

    def probabilities(self) -> Tensor:
        return self.total / self.total.sum(1, keepdim=True)
