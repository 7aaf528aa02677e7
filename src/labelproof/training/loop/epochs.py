"""The one loop: epochs that can be resumed and undone, batches, and steps.

A learner is ordinary code over `epochs`, `batches` and `step`. To resume, that code runs again
from the top while `epochs` skips what was done, then restores every kept tensor in place. So
whatever one epoch leaves for a later one must live in a member or be given to `keep`.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from typing import TypeVar

import torch
from torch import Tensor, nn

from labelproof._util.errors import InputError, warn
from labelproof._util.options import option
from labelproof.nn.device import pick_device
from labelproof.nn.randomness import RandomSource
from labelproof.training.contract import Schedule
from labelproof.training.loop.checkpoint import Checkpoints, restore, snapshot
from labelproof.training.loop.member import Member
from labelproof.training.loop.optimise import Optimiser, Rate, constant

Kept = TypeVar("Kept", bound=Tensor | nn.Module | Optimiser)

# Each use of chance has its own stream, so that VMR leaves the host's draws as they were.
SETUP, EPOCH, VMR, NETS = range(4)
VMR_RAMP = 0.05
RETRIES = 4


@dataclass
class Tally:
    """The part of a run's state that is not a tensor."""

    epochs: int = 0
    steps: int = 0
    retries: int = 0
    shared: int = 0
    vmr_acted: bool = False
    notes: list[str] = field(default_factory=list)


class Loop:
    """`time` is the phase's current epoch with a fraction for the batches done.

    `every_rate` takes the place of each phase's own schedule of learning rates.
    """

    def __init__(self, schedule: Schedule, vmr_start: float, checkpoints: Checkpoints) -> None:
        self.schedule, self.device = schedule, pick_device(schedule.device)
        self.dice = RandomSource(self.device, schedule.seed, SETUP)
        self.members: list[Member] = []
        self.tally, self.time = Tally(), 0.0
        self.every_rate: Rate | None = None
        self.advance: Callable[[int], None] = lambda _: None
        self._vmr_start, (self._checkpoint, self._shared) = vmr_start, checkpoints
        self._saved = self._checkpoint.read() if self._checkpoint else None
        if not self._saved and self._shared and (taken := self._shared.read()):
            self._saved = taken[0] | {"shared": taken[0]["epochs"]}, taken[1]
        self._kept: dict[str, Tensor | nn.Module | Optimiser] = {}
        self._loss = torch.zeros((), device=self.device)

    def keep(self, name: str, value: Kept) -> Kept:
        """Make `value` part of the run's state. From then on, change it only in place."""
        self._kept[name] = value
        return value

    def note(self, message: str) -> None:
        """Warn once in a run."""
        if message not in self.tally.notes:
            self.tally.notes.append(message)
            warn(message)

    def epochs(
        self, count: int, rate: Rate = constant, *, warm_up: int = 0, last: bool = True
    ) -> Iterator[int]:
        """The epochs of one phase. VMR acts in the `last` phase only, and never in `warm_up`."""
        self._count, self._rate = count, self.every_rate or rate
        self._vmr_from = max(warm_up, self._vmr_start * count) if last else math.inf
        before = None
        for epoch in range(count):
            if not self._skips():
                before = before or snapshot(self._tensors())
                yield from self._attempts(epoch, before)
                self.tally.epochs += 1
                if self.schedule.vmr and epoch >= warm_up and self._watches(epoch):
                    self._check_vmr_is_reached()
                self._after_epoch(final=last and epoch == count - 1)
                before = snapshot(self._tensors())
                if self._checkpoint:
                    self._checkpoint.write_if_due(asdict(self.tally), before)
                if self._shared and self._watches(epoch + 1) and not self._watches(epoch):
                    self._shared.write(asdict(self.tally), before)
            self.advance(1)
        self.dice = RandomSource(self.device, self.schedule.seed, SETUP, self.tally.epochs)

    def pace(self, steps: int) -> Iterator[int]:
        """Count an epoch's steps, moving `time` along."""
        for step in range(steps):
            self.time = self._epoch + step / steps
            yield step

    def step(self, loss: Tensor, *members: Member) -> None:
        """Add VMR's term, and take one step of each member's optimiser."""
        ramp = (self.time - self._vmr_from) / (VMR_RAMP * self._count)
        for member in members:
            term = member.vmr_term(self.schedule.vmr * min(1, max(0, ramp)))
            if isinstance(term, Tensor):
                loss, self.tally.vmr_acted = loss + term, True
        loss.backward()
        rate = self._rate(self.time / self._count) / 4**self.tally.retries
        for member in members:
            member.optimiser.step(rate)
        self._loss += loss.detach()
        self.tally.steps += 1

    def vmr_details(self) -> dict[str, float]:
        """For the run's record: the weight that acted, and the epochs taken from another run."""
        details = {"shared_epochs": self.tally.shared} if self.tally.shared else {}
        if not self.schedule.vmr:
            return {**details}
        return {"vmr": self.schedule.vmr if self.tally.vmr_acted else 0.0, **details}

    def _attempts(self, epoch: int, before: dict[str, Tensor]) -> Iterator[int]:
        """Yield the epoch, and again at a lower learning rate while it ends in NaN or infinity."""
        steps = self.tally.steps
        while True:
            self._begin(epoch)
            with self._epoch_context():
                yield epoch
            if self._finite():
                return
            if self.tally.retries == RETRIES:
                raise InputError(
                    f"The loss was not finite in epoch {self.tally.epochs + 1}, even at a learning "
                    f"rate {4**RETRIES} times lower. Look for extreme values in the data, or lower "
                    "the weight of VMR."
                )
            self.note("An epoch's loss was not finite, so it ran again at a lower learning rate.")
            restore(self._tensors(), before)
            self.tally = replace(self.tally, steps=steps, retries=self.tally.retries + 1)

    def _begin(self, epoch: int) -> None:
        key = self.tally.epochs, self.tally.retries
        self._epoch, self.time = epoch, float(epoch)
        self.dice = RandomSource(self.device, self.schedule.seed, EPOCH, *key)
        self._loss.zero_()
        for index, member in enumerate(self.members):
            member.train()
            if member.vmr is not None:
                member.watched = self._watches(epoch)
                member.vmr.begin_epoch(
                    RandomSource(self.device, self.schedule.seed, VMR, *key, index)
                )

    def _watches(self, epoch: int) -> bool:
        """VMR's queues start to fill an epoch before its term does."""
        return epoch + 2 > self._vmr_from

    def _check_vmr_is_reached(self) -> None:
        if self.tally.steps and not any(member.has_offered for member in self.members):
            raise InputError(
                "VMR cannot reach this learner, which never calls net.trust(h, y) in its last "
                f"phase. Add that call, or set {option('vmr')} to 0."
            )

    def _skips(self) -> bool:
        """Pass over an epoch that the checkpoint covers, and restore it after the last such."""
        if self._saved is None:
            return False
        tally, tensors = self._saved
        self.tally.epochs += 1
        if self.tally.epochs == tally["epochs"]:
            if tally.get("shared") == tally["epochs"]:
                # A run without VMR leaves none of VMR's state, which is still as it began.
                tensors = dict(self._tensors()) | tensors
            restore(self._tensors(), tensors)
            self._saved = None
            self.tally = replace(Tally(**tally), notes=self.tally.notes)
            for message in tally["notes"]:
                self.note(message)
        return True

    def _finite(self) -> bool:
        weights = [value for member in self.members for value in member.net.state_dict().values()]
        total = sum((value.sum() for value in weights if value.is_floating_point()), self._loss)
        return bool(total.isfinite())

    def _tensors(self) -> Iterator[tuple[str, Tensor]]:
        kept = dict(self._kept)
        for index, member in enumerate(self.members):
            kept |= {f"member{index}": member, f"optimiser{index}": member.optimiser}
        for name, value in kept.items():
            if isinstance(value, Tensor):
                yield name, value
            elif isinstance(value, Optimiser):
                yield from ((f"{name}.{slot}", tensor) for slot, tensor in enumerate(value.state))
            else:
                yield from value.state_dict(prefix=f"{name}.").items()

    def _epoch_context(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _after_epoch(self, final: bool) -> None:
        """A place for work whose result belongs in the epoch's checkpoint."""
