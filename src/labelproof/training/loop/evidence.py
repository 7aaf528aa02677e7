"""What training finds out about the labels, kept clear of what the net only memorised.

On vectors that is the judge's verdict. On images, the judge reads the net's predictions: those of
the first epochs for how many labels are wrong, and for which ones, the mean over the epochs that
agree with no more labels than can be right.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from labelproof.labels.judge import judge
from labelproof.labels.posterior import bayes, keep_labels, likelihood
from labelproof.labels.scorers.given import as_scores
from labelproof.labels.stacking import fit_stack
from labelproof.training.contract import TrainingSet

EARLY_EPOCHS = 10
SLACK = 0.02


class Evidence(nn.Module):
    """`screened` is for nets that memorise at once, as an MLP does."""

    total: Tensor
    pending: Tensor
    matrix: Tensor
    right_share: Tensor
    epochs: Tensor

    def __init__(self, data: TrainingSet, screened: bool, device: torch.device) -> None:
        super().__init__()
        self.data, self.screened = data, screened
        n, k = len(data.y), data.n_classes
        self.register_buffer("total", torch.zeros(n, k, device=device))
        self.register_buffer("pending", torch.zeros(n, k, device=device))
        self.register_buffer("matrix", torch.eye(k, dtype=torch.float64))
        self.register_buffer("right_share", torch.ones(()))
        self.register_buffer("epochs", torch.tensor(0))

    def add(self, logits: Tensor, rows: Tensor | None = None) -> None:
        """Count logits that a learner has anyway, for unmixed views of `rows` or of all rows."""
        if rows is None:
            self.pending += logits.detach().softmax(1)
        else:
            self.pending.index_add_(0, rows, logits.detach().softmax(1))

    def wants_a_pass(self, final: bool) -> bool:
        """If the learner gave none, after epochs 1, 2, 4, 8 and so on, and the last."""
        due = final or (int(self.epochs) + 1).bit_count() == 1
        return due and not self.pending.sum(1).all()

    def close_epoch(self, final: bool) -> None:
        self.epochs += 1
        epoch, mass = int(self.epochs), self.pending.sum(1, keepdim=True)
        if self.screened and epoch == 1:
            self._note_right_share(self._judged)
        if mass.all():
            agreement = (self.pending.argmax(1).cpu().numpy() == self.data.y).mean()
            if epoch == 1 or agreement <= self.right_share + SLACK:
                self.total += epoch * self.pending / mass
        self.pending.zero_()
        if not self.screened and (epoch == EARLY_EPOCHS or (final and epoch < EARLY_EPOCHS)):
            scores = as_scores(self.probabilities(), self.data.n_classes)
            found = judge(self.data.inputs(0), scores, own_scorers=False)
            self.matrix.copy_(torch.from_numpy(found.transition))
            self._note_right_share(found.posterior)

    def probabilities(self) -> np.ndarray:
        return (self.total / self.total.sum(1, keepdim=True)).cpu().double().numpy()

    def posterior(self) -> np.ndarray:
        """Each row's probability of each true class, given its input and its label."""
        data = self.data
        if self.screened:
            return keep_labels(self._judged.copy(), data.y, data.verified)
        scores = [one[:] for one in as_scores(self.probabilities(), data.n_classes).values()]
        labels = keep_labels(likelihood(self.matrix.numpy(), data.y), data.y, data.verified)
        return bayes(fit_stack(scores, labels).probs(scores), labels)

    @cached_property
    def _judged(self) -> np.ndarray:
        return (self.data.judged or judge(self.data.inputs(0))).posterior

    def _note_right_share(self, posterior: np.ndarray) -> None:
        self.right_share.fill_(float(posterior[np.arange(len(posterior)), self.data.y].mean()))
