"""BR's layers between the features and the head, which can also read the given label."""

import torch
from torch import nn

WIDTH = 128


class LabelNeck(nn.Module):
    """Called as a body, it reads a zero label vector, so prediction needs no label."""

    def __init__(self, encoder: nn.Module, features: int, n_classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.from_features = nn.Linear(features, WIDTH)
        self.from_label = nn.Linear(n_classes, WIDTH)
        self.hidden = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.BatchNorm1d(WIDTH))

    def join(
        self, h: torch.Tensor, labels: torch.Tensor, dropout: torch.Tensor | float = 1.0
    ) -> torch.Tensor:
        """The last hidden layer. `dropout` multiplies the joined values, (n, 2 * WIDTH)."""
        joined = torch.cat([self.from_features(h), self.from_label(labels)], dim=1)
        return self.hidden(joined * dropout)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        h = self.encoder(x)
        return self.join(h, h.new_zeros(len(h), self.from_label.in_features))
