"""The base of every learner on the shared loop: what surrounds its `train`."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.progress import progress
from labelproof.nn.classifier import Classifier
from labelproof.nn.device import exact_convolutions
from labelproof.nn.ensemble import join
from labelproof.training.contract import Learned, Schedule, TrainingSet
from labelproof.training.loop.checkpoint import Checkpoint, Checkpoints
from labelproof.training.loop.optimise import Descent, one_cycle
from labelproof.training.loop.settings import VMR_OPTIONS, MethodSettings
from labelproof.training.loop.trainer import Trainer
from labelproof.training.vmr import READY, VmrOptions

Presets = Mapping[str, Mapping[str, Any]]

TABLE_LR = 0.1
FAST_LR, FAST_BATCH = 0.2, 128


@dataclass(frozen=True, kw_only=True)
class Method(MethodSettings, ABC):
    """A learner: its settings, and a `train` of its own.

    A preset sets fields to a published experiment's, and runs for `paper_epochs` in all.
    """

    presets: ClassVar[Presets] = {"cifar10": {}, "cifar100": {}}
    selects: ClassVar[bool] = False
    lenient_vmr: ClassVar[VmrOptions] = VmrOptions(start=0.7)

    @abstractmethod
    def train(self, run: Trainer) -> None:
        """Make nets with `run.new_members`, and train them for `run.budget` epochs."""

    def fit(self, data: TrainingSet, schedule: Schedule) -> Learned:
        run = self.run(data, schedule)
        if self.selects:
            trusted = (run.trusted & (run.labels == run.y)).cpu().numpy()
        elif self.judges_labels:
            trusted = run.evidence.probabilities().argmax(axis=1) == data.y
        else:
            trusted = np.ones(run.n, bool)
        trusted = trusted | data.verified
        details = {
            "epochs": run.tally.epochs,
            "steps": run.tally.steps,
            "net": run.net_name,
            "nets": len(run.members),
            "preset": schedule.preset,
            "device": str(run.device),
            "trusted_share": float(trusted.mean()),
        }
        if schedule.vmr and not run.tally.vmr_acted:
            warn(
                "VMR never acted, so this model is its host's. It needs an epoch after the "
                f"warm-up in the last phase, and {READY} trusted rows in each of two classes."
            )
        posterior = run.evidence.posterior() if self.judges_labels else np.eye(run.k)[data.y]
        return Learned(frozen(run), posterior, details | run.vmr_details() | run.details, trusted)

    def run(self, data: TrainingSet, schedule: Schedule) -> Trainer:
        """Check the request, and train."""
        check_request(data, schedule)
        method = self
        if schedule.preset is not None:
            method = self._with_preset(schedule.preset)
            schedule = replace(schedule, epochs=schedule.epochs or method.paper_epochs)
        elif self.vmr is VMR_OPTIONS and self.is_lenient(data, schedule):
            method = replace(self, vmr=self.lenient_vmr)
        if schedule.epochs is not None and schedule.epochs < self.phases:
            raise InputError(
                f"This learner has {self.phases} phases, so {schedule.epochs} epochs are too few. "
                f"Give at least {self.phases}."
            )
        run = Trainer(method, data, schedule, method._checkpoints(data, schedule))
        run.descent = method.descent_for(run)
        if run.lenient and run.descent is not method.descent:
            run.every_rate = one_cycle
        with (
            torch.enable_grad(),
            exact_convolutions(run.device),
            progress("Training epochs", run.budget) as run.advance,
        ):
            method.train(run)
        return run

    def descent_for(self, run: Trainer) -> Descent:
        """The papers' learning rates underfit a few columns, and the fast net's short runs."""
        if run.schedule.preset is not None or self.descent is not type(self).descent:
            return self.descent
        if run.lenient and self.descent.kind == "sgd":
            return replace(self.descent, lr=FAST_LR * math.sqrt(max(1, run.batch / FAST_BATCH)))
        if run.images or run.wide:
            return self.descent
        return replace(self.descent, lr=max(self.descent.lr, TABLE_LR))

    def _with_preset(self, name: str) -> Self:
        if name not in self.presets:
            raise InputError(
                f"This learner has no preset named {name!r}. "
                f"Choose from {quoted(self.presets, len(self.presets))}."
            )
        return replace(self, balanced=True, **self.presets[name])

    def _checkpoints(self, data: TrainingSet, schedule: Schedule) -> Checkpoints:
        own, shared = schedule.checkpoints, schedule.shared
        host = replace(self, vmr=VmrOptions(start=self.vmr.start))
        hosts_schedule = replace(schedule, vmr=0.0)
        return Checkpoints(
            Checkpoint(own, self._identity(data, schedule)) if own else None,
            Checkpoint(shared, host._identity(data, hosts_schedule)) if shared else None,
        )

    def _identity(self, data: TrainingSet, schedule: Schedule) -> str:
        """What a checkpoint must have been made from. A run may move to another device."""
        portable = replace(schedule, device="", checkpoints=None)
        digest = hashlib.sha256(
            repr((self, portable, self.net_for(data, schedule), data.x.shape)).encode()
        )
        for array in (data.x[:: 1 + len(data.x) // 1000], data.y, data.verified):
            digest.update(array.tobytes())
        return digest.hexdigest()


def frozen(run: Trainer) -> Classifier:
    """The last epoch's nets as one, on the CPU in eval mode."""
    return join([member.net.cpu().eval() for member in run.members])


def check_request(data: TrainingSet, schedule: Schedule) -> None:
    if len(data.y) < 2 or data.n_classes < 2:
        raise InputError("Training needs at least two labelled rows and two classes. Add more.")
    if data.x.dtype != np.uint8 and not np.isfinite(data.x).all():
        row = np.flatnonzero(~np.isfinite(data.x).all(axis=1))[0]
        raise InputError(f"Training row {row} holds NaN or infinity. Fill it in, or leave it out.")
    if not 0 <= schedule.vmr < math.inf:
        raise InputError(f"The weight of VMR is {schedule.vmr}. Give 0, or a number such as 0.1.")
    if schedule.seed < 0:
        raise InputError(f"The seed is {schedule.seed}. Give 0 or more.")
    if schedule.epochs is not None and schedule.epochs < 1:
        raise InputError(f"The number of epochs is {schedule.epochs}. Give at least 1.")
