"""Several nets as one."""

from collections.abc import Sequence

import torch
from torch import nn

from labelproof.nn.classifier import Classifier
from labelproof.nn.randomness import borrowed_global_state


class SideBySide(nn.Module):
    """The members' features, concatenated. Their mean would belong to no net's space."""

    def __init__(self, members: Sequence[Classifier]) -> None:
        super().__init__()
        self.members = list(members)
        for index, member in enumerate(members):
            self.add_module(str(index), member)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([member.features(x) for member in self.members], dim=1)


def join(nets: Sequence[Classifier]) -> Classifier:
    """One frozen net whose logits are the mean of these nets', with z = Wh + b still true."""
    if len(nets) == 1:
        return nets[0]
    weight = torch.cat([net.head.weight for net in nets], dim=1) / len(nets)
    bias = torch.stack([net.head.bias for net in nets]).mean(dim=0)
    with borrowed_global_state(0):
        head = nn.Linear(weight.shape[1], weight.shape[0])
    head.load_state_dict({"weight": weight, "bias": bias})
    return Classifier(SideBySide(nets), head).eval()
