"""A grid's blocks as a list of trials. Nothing here reads data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from labelproof._util.errors import InputError, quoted
from labelproof.experiments.bench.gridfile import Block, Task, located
from labelproof.nn.registry import nets
from labelproof.training.contract import learners

IDENTITY = ["data", "noise", "learner", "vmr", "seed"]


@dataclass(frozen=True)
class Recipe:
    """What the grid fixes about a learner's training and audit."""

    net: str | None
    epochs: int | None
    preset: str | None
    scores: tuple[str, ...]
    batch: int | None
    compiled: bool


@dataclass(frozen=True, eq=False)
class Trial:
    """What the user calls a cell, before it has its data."""

    block: Block
    task: Task
    noise: str
    learner: str
    vmr: float
    seed: int
    recipe: Recipe

    @property
    def identity(self) -> tuple[str, str, str, float, int]:
        return self.task.name, self.noise, self.learner, self.vmr, self.seed


def cell_name(data: str, noise: str, learner: str, vmr: float, seed: int) -> str:
    return f"{data}, noise {noise}, {learner}, VMR {vmr:g}, seed {seed}"


def list_trials(blocks: Sequence[Block], most_seeds: int | None = None) -> list[Trial]:
    """In the grid's order. A cell that two blocks share comes once."""
    trials: dict[tuple[object, ...], Trial] = {}
    meanings: dict[object, object] = {}
    for block in blocks:
        with located(block.place):
            recipes = _recipes(block)
            for task, noise, learner in product(block.tasks, block.noise, recipes):
                _claim_name(meanings, task.name, task, task)
                _claim_name(meanings, (task.name, noise, learner), recipes[learner], task)
                for vmr, seed in product(block.vmr, block.seeds[:most_seeds]):
                    trial = Trial(block, task, noise, learner, vmr, seed, recipes[learner])
                    trials.setdefault(trial.identity, trial)
    return list(trials.values())


def _claim_name(meanings: dict[object, object], name: object, meaning: object, task: Task) -> None:
    """Figures are averaged under their names, so one name must never mean two things."""
    earlier = meanings.setdefault(name, meaning)
    if differing := [key for key, value in vars(meaning).items() if vars(earlier)[key] != value]:
        raise InputError(
            f"An earlier block also has data named {task.name!r}, and differs in "
            f'{" and ".join(differing)}. Give this one its own name, as in data = "NAME=PATH".'
        )


def _recipes(block: Block) -> dict[str, Recipe]:
    if block.net is not None:
        nets.find(block.net)
    known = {preset for name in learners for preset in _presets_of(name)}
    if unknown := [preset for preset in block.presets if preset not in known]:
        raise InputError(
            f"No learner has a preset named {quoted(unknown)}. "
            f"Choose from {quoted(sorted(known), len(known))}."
        )
    names = [_known(name) for name in block.learners]
    if isinstance(block.epochs, Mapping):
        epochs = {_known(name): count for name, count in block.epochs.items()}
        return {name: _recipe(block, name, epochs.get(name)) for name in names}
    return {name: _recipe(block, name, block.epochs) for name in names}


def _known(learner: str) -> str:
    name = learner.lower() if learner.lower() in learners else learner
    learners.find(name)
    return name


def _recipe(block: Block, learner: str, epochs: int | None) -> Recipe:
    phases = getattr(learners.find(learner), "phases", 1)
    if epochs is not None and epochs < phases:
        raise InputError(
            f"{learner} trains in {phases} phases, so epochs = {epochs} is too few. "
            f"Give at least {phases}."
        )
    own = _presets_of(learner)
    preset = next((name for name in block.presets if name in own), None)
    if block.presets and own and preset is None:
        raise InputError(
            f"{learner} has none of the presets {quoted(block.presets)}. "
            f"Add one of {quoted(own, len(own))} to the list."
        )
    return Recipe(block.net, epochs, preset, block.scores, block.batch, block.compiled)


def _presets_of(learner: str) -> list[str]:
    return list(getattr(learners[learner], "presets", ()))
