"""Small parts that several learners share: mixing, weight averages, memories, pre-training."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from labelproof.nn.passes import Body
from labelproof.nn.randomness import RandomSource
from labelproof.training.loop.member import Member
from labelproof.training.loop.optimise import Descent, cosine
from labelproof.training.loop.trainer import Trainer
from labelproof.training.parts.losses import simclr

EMBEDDING = 128
PRETRAINING_EPOCHS = 1000


@dataclass(frozen=True)
class Mix:
    """Each row becomes `own` of itself, and the rest of its partner."""

    own: float
    partner: Tensor

    @classmethod
    def draw(cls, dice: RandomSource, rows: int, alpha: float, mostly_own: bool = True) -> "Mix":
        share = float(dice.host.beta(alpha, alpha))
        return cls(max(share, 1 - share) if mostly_own else share, dice.permutation(rows))

    def __call__(self, values: Tensor) -> Tensor:
        return torch.lerp(values, values[self.partner], 1 - self.own)


def fill_from(mask: Tensor, count: int) -> Tensor:
    """`count` positions in `mask`, from its start and round again; any if it is empty.

    A subset of fixed size needs no word from the device, as `nonzero` would.
    """
    order = mask.byte().argsort(descending=True, stable=True)
    return order[torch.arange(count, device=mask.device) % mask.sum().clamp_min(1)]


def ramp(value: float, length: float) -> float:
    return min(1.0, max(0.0, value / length))


class Average(nn.Module):
    """A copy of a member, in eval mode, whose weights follow the member's at a lag."""

    def __init__(self, member: Member) -> None:
        super().__init__()
        net, heads = copy.deepcopy((member.net, member.heads))
        self.member = Member(net, heads, None, member.half_precision).requires_grad_(False).eval()
        self._ours, self._theirs = _floats(self.member), _floats(member)

    def follow(self, decay: float) -> None:
        torch._foreach_lerp_(self._ours, self._theirs, 1 - decay)

    def replace_original(self) -> None:
        torch._foreach_copy_(self._theirs, self._ours)


def _floats(member: Member) -> list[Tensor]:
    values = [*member.net.state_dict().values(), *member.heads.state_dict().values()]
    return [value for value in values if value.is_floating_point()]


class Memory(nn.Module):
    """The last `size` vectors pushed, with their row numbers. Fill it before reading it."""

    vectors: Tensor
    rows: Tensor
    pushed: Tensor

    def __init__(self, size: int, width: int, device: torch.device) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(size, width, device=device))
        self.register_buffer("rows", torch.zeros(size, dtype=torch.long, device=device))
        self.register_buffer("pushed", self.rows.new_zeros(()))

    def push(self, vectors: Tensor, rows: Tensor) -> None:
        count = min(len(rows), len(self.rows))
        slots = (self.pushed + torch.arange(count, device=rows.device)) % len(self.rows)
        self.vectors[slots], self.rows[slots] = vectors.detach()[:count], rows[:count]
        self.pushed += count


def projection_head(width: int) -> dict[str, nn.Module]:
    """SimCLR's two layers."""
    layers = nn.Linear(width, width), nn.ReLU(), nn.Linear(width, EMBEDDING)
    return {"project": nn.Sequential(*layers)}


def pretraining_length(run: Trainer, other_epochs: int) -> int:
    """SimCLR's epochs, on the paper's scale.

    Without a preset it gets at most half the budget on images, and a quarter on a table.
    """
    if run.data.layout.kind == "embeddings":
        run.note("Embeddings are pre-trained already, so this learner's SimCLR phase is skipped.")
        return 0
    if run.schedule.preset:
        return PRETRAINING_EPOCHS
    return min(PRETRAINING_EPOCHS, other_epochs if run.images else other_epochs // 3)


def pretrain(run: Trainer, member: Member, epochs: int, body: Body | None = None) -> None:
    """SimCLR through the member's head `project`. No label is read."""
    run.pretraining = run.details["pretraining_epochs"] = epochs
    member.descend(Descent(lr=0.1, weight_decay=1e-4))
    for _ in run.epochs(epochs, cosine(rise=0.01), last=False):
        for rows in run.batches():
            h = member.features(run.view(rows, "simclr", copies=2), body)
            run.step(simclr(member.heads["project"](h), temperature=0.5), member)
