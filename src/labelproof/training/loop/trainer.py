"""What a learner works with: the rows on the device, their views, new nets, and the loop."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from labelproof.nn.augment.images import ImageViews
from labelproof.nn.augment.vectors import VectorViews
from labelproof.nn.backbones.fast import FAST_NET
from labelproof.nn.backbones.neck import LabelNeck
from labelproof.nn.build import build_net, fit_to_images
from labelproof.nn.classifier import NetConfig
from labelproof.nn.device import has_bfloat16, moved
from labelproof.nn.infer import rows_per_pass
from labelproof.nn.inputs import as_tensor
from labelproof.nn.randomness import RandomSource, borrowed_global_state
from labelproof.training.contract import Schedule, TrainingSet
from labelproof.training.loop.checkpoint import Checkpoints
from labelproof.training.loop.epochs import NETS, Loop
from labelproof.training.loop.evidence import Evidence
from labelproof.training.loop.member import Member
from labelproof.training.loop.settings import MethodSettings
from labelproof.training.vmr import Vmr

CIFAR_ROWS = 50_000

Heads = Callable[[int], dict[str, nn.Module]]
"""From the width of the features to a member's extra heads."""


class Trainer(Loop):
    """One training run, of `budget` epochs in all, on `n` rows of `k` classes.

    `y` holds the given labels and `given` the same as one-hot rows. A learner that selects rows
    writes them to `trusted`, and its labels for them to `labels`.
    """

    def __init__(
        self,
        method: MethodSettings,
        data: TrainingSet,
        schedule: Schedule,
        checkpoints: Checkpoints,
    ) -> None:
        super().__init__(schedule, method.vmr.start, checkpoints)
        self.method, self.data = method, data
        self.n, self.k = len(data.y), data.n_classes
        self.net_name = method.net_for(data, schedule)
        self.lenient = method.is_lenient(data, schedule)
        self.images = data.layout.kind == "images"
        self.wide = not self.images and data.x.shape[1] >= 128
        self.batch = min(schedule.batch, self.n) if schedule.batch else method.batch_for(self.n)
        self.descent = method.descent
        self.budget = schedule.epochs or method.default_epochs(data)
        self.x = as_tensor(data.x, self.device)
        self.y = torch.tensor(data.y, dtype=torch.long, device=self.device)
        self.given = self.one_hot(self.y)
        self.class_sizes = self.y.bincount(minlength=self.k)
        shares = self.class_sizes / self.n
        self.balanced = _even(shares) if method.balanced is None else method.balanced
        prior = torch.full_like(shares, 1 / self.k) if self.balanced else shares
        self.prior = self.keep("prior", prior)
        self.verified = torch.tensor(data.verified, dtype=torch.bool, device=self.device)
        self.trusted = self.keep("trusted", torch.ones_like(self.verified))
        self.labels = self.keep("labels", self.y.clone())
        screened = not self.images or self.net_name == "mlp"
        faded = not screened if method.vmr.faded is None else method.vmr.faded
        self._vmr_options = replace(method.vmr, faded=faded)
        self.evidence = Evidence(data, screened, self.device)
        if method.judges_labels:
            self.keep("evidence", self.evidence)
        self.details: dict[str, Any] = {}
        self.augment: ImageViews | VectorViews = (
            ImageViews(self.x)
            if self.images
            else VectorViews(self.x, data.layout, method.jitter, self.dice)
        )
        self._module = schedule.net if isinstance(schedule.net, nn.Module) else None
        self._nets_made = self.pretraining = 0

    @property
    def paper_steps_per_step(self) -> float:
        """How many of the paper's steps on CIFAR one step of this run stands for."""
        paper = self.method.paper_epochs * math.ceil(CIFAR_ROWS / self.method.batch)
        return paper / (self.budget * self.steps_per_pass())

    def split(self, *lengths: int) -> list[int]:
        """Share the budget among phases of these lengths. Any but an empty one gets an epoch."""
        exact = [self.budget * length / sum(lengths) for length in lengths]
        epochs = [math.ceil(share - 1e-9) for share in exact]
        while sum(epochs) > self.budget:
            epochs[epochs.index(max(epochs))] -= 1
        return epochs

    def scaled(self, epochs: float) -> int:
        """A length from the paper's schedule, shrunk or stretched to this run's budget."""
        return max(1, round(epochs * self.budget / self.method.paper_epochs))

    def ramp_length(self, epochs: int) -> int:
        """The same for the rise of a regulariser's weight, which a lenient run does not hurry."""
        return max(self.scaled(epochs), epochs if self.lenient else 1)

    def warm_up(self, epochs: float, stage: int) -> int:
        """The same for a warm-up: at least 2 epochs and 200 steps, at most 30% of its stage.

        An MLP soon memorises, so the steps count for at most 3 epochs, or 2 on wide vectors.
        A lenient run gets the paper's length, up to half of its stage.
        """
        passes = math.ceil(200 / self.steps_per_pass())
        if not self.images:
            passes = min(passes, 2 if self.wide else 3)
        enough = max(self.scaled(epochs), 2, passes)
        unhurried = min(int(epochs), stage // 2) if self.lenient else 1
        return max(1, unhurried, min(enough, int(0.3 * stage)))

    def steps_per_pass(self, rows: int | None = None, size: int | None = None) -> int:
        """Batches in one pass. They are of even size, so batch norm never meets a lone row."""
        rows = self.n if rows is None else rows
        return max(1, min(math.ceil(rows / (size or self.batch)), rows // 2))

    def new_members(
        self,
        count: int = 1,
        heads: Heads | None = None,
        neck: bool = False,
    ) -> list[Member]:
        """Replace the nets with `count` independent new ones. The last made are the result."""
        options = dict(self.method.mlp) if self.net_name == "mlp" else {}
        blueprint = NetConfig(self.net_name, self.data.x.shape[1:], self.k, options, neck)
        self.members = [self._new_member(blueprint, heads) for _ in range(count)]
        for member in self.members:
            member.descend(self.descent)
        return self.members

    def new_head(self, member: Member) -> None:
        with borrowed_global_state(self.dice.seed()):
            fresh = nn.Linear(member.net.head.in_features, self.k)
        member.net.head.load_state_dict(fresh.state_dict())

    def batches(self, rows: Tensor | None = None, size: int | None = None) -> Iterator[Tensor]:
        """One shuffled pass over the row numbers `rows`, or over all rows."""
        order = self.dice.permutation(self.n if rows is None else len(rows))
        order = order if rows is None else rows[order]
        parts = order.tensor_split(self.steps_per_pass(len(order), size))
        return (parts[step] for step in self.pace(len(parts)))

    def stream(self, rows: Tensor, size: int) -> Iterator[Tensor]:
        """Batches of `size`, or of all `rows` if they are fewer, without end. They may be empty."""
        size = min(size, len(rows))
        while True:
            order = rows[self.dice.permutation(len(rows))]
            for step in range(len(rows) // size if size else 1):
                yield order[step * size : (step + 1) * size]

    def view(self, rows: Tensor, kind: str = "weak", copies: int = 1) -> Tensor:
        """Inputs for these rows. Several copies are stacked, each augmented on its own."""
        return self.augment(rows.repeat(copies) if copies > 1 else rows, kind, self.dice)

    def one_hot(self, labels: Tensor) -> Tensor:
        blank = torch.zeros(len(labels), self.k, device=self.device)
        return blank.scatter_(1, labels[:, None], 1.0)

    def chunks(self) -> tuple[Tensor, ...]:
        """All row numbers in order, in pieces that suit a pass without gradients."""
        size = rows_per_pass(self.data.x.shape[1:], self.device)
        return torch.arange(self.n, device=self.device).split(size)

    @torch.no_grad()
    def predict(self, member: Member, head: nn.Module | None = None) -> tuple[Tensor, Tensor]:
        """Every row's logits on the plain view in eval mode, and its features through `head`."""
        was_training, logits, embedded = member.training, [], []
        member.eval()
        for rows in self.chunks():
            h, z = member(self.view(rows, "plain"))
            logits.append(z)
            embedded.append(h[:, :0] if head is None else head(h))
        member.train(was_training)
        self.evidence.add(torch.cat(logits))
        return torch.cat(logits), torch.cat(embedded)

    def _new_member(self, blueprint: NetConfig, heads: Heads | None) -> Member:
        dice = RandomSource(self.device, self.schedule.seed, NETS, self._nets_made)
        self._nets_made += 1
        net = build_net(blueprint, dice.seed(), self._module)
        fit_to_images(net, self.data.x)
        width = net.head.in_features
        encoded = net.body.from_features.in_features if isinstance(net.body, LabelNeck) else width
        with borrowed_global_state(dice.seed()):
            extra = nn.ModuleDict(heads(encoded) if heads else {})
            vmr = Vmr(self._vmr_options, self.n, self.k, width) if self.schedule.vmr else None
        # In smaller products, converting to bfloat16 costs more than it saves.
        heavy = self.images or (self.wide and self.batch >= 128)
        member = Member(net, extra, vmr, heavy and has_bfloat16(self.device))
        if self.schedule.compiled and self.method.compiles and self.images:
            member.compiled = self.device.type == "cuda"
        return moved(member, self.device)

    def _epoch_context(self) -> AbstractContextManager[None]:
        """Someone else's net may hold layers, such as dropout, that use the global generator."""
        ours = self.net_name in ("mlp", FAST_NET, "convnet", "preact-resnet18", "preact-resnet50")
        return nullcontext() if ours else borrowed_global_state(self.dice.seed(), self.device)

    def _after_epoch(self, final: bool) -> None:
        if not self.method.judges_labels or self.tally.epochs <= self.pretraining:
            return
        if self.evidence.wants_a_pass(final):
            for member in self.members:
                self.predict(member)
        self.evidence.close_epoch(final)


def _even(shares: Tensor) -> bool:
    """Noise alone skews labels a little: 40% pair noise on CIFAR-10 moves 12% of them."""
    excess = (shares - 1 / len(shares)).clamp_min(0).sum()
    return bool(excess < 0.125 and shares.min() * len(shares) >= 0.5)
