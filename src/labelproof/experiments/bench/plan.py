"""Trials joined to their data: the cells that `jobs` runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from labelproof.experiments.bench.cell import train_and_audit
from labelproof.experiments.bench.gridfile import located
from labelproof.experiments.bench.materials import INPUTS, DataCache, Labelling
from labelproof.experiments.bench.provenance import code_of
from labelproof.experiments.bench.trials import Trial
from labelproof.experiments.jobs.cells import Cell, Outcome, Shared
from labelproof.experiments.jobs.grid import Grid


def check_data(trials: Sequence[Trial], cache: DataCache) -> None:
    """Read every set and draw every noise, so that a fault comes before any long work."""
    for trial in trials:
        with located(trial.block.place):
            labelling_of(trial, cache)


def labelling_of(trial: Trial, cache: DataCache) -> Labelling:
    return cache.labelling(trial.task, trial.block.noise[trial.noise], trial.seed)


def make_cells(
    trials: Sequence[Trial], cache: DataCache, device: str, checkpoints: Path | None
) -> list[Cell]:
    """Cells that differ only in VMR's weight get one scratch folder, named after their host."""
    cells = [_cell(trial, cache, device, checkpoints) for trial in trials]
    if checkpoints is None:
        return cells
    hosts = [_cell(replace(trial, vmr=0.0), cache, device, None).key for trial in trials]
    sizes = Counter(hosts)
    return [
        replace(cell, scratch=checkpoints / f"shared-{host}") if sizes[host] > 1 else cell
        for cell, host in zip(cells, hosts, strict=True)
    ]


def _cell(trial: Trial, cache: DataCache, device: str, checkpoints: Path | None) -> Cell:
    """Its key holds what the data is, and never where it lies or what the grid calls it."""
    with located(trial.block.place):
        data = cache.shared(trial.task) | {"labels": labelling_of(trial, cache).labels}
    training = {
        "learner": trial.learner,
        "vmr": trial.vmr,
        "seed": trial.seed,
        "net": trial.recipe.net,
        "epochs": trial.recipe.epochs,
        "preset": trial.recipe.preset,
        "encoder": trial.task.encoder if data[INPUTS].value.kind == "table" else None,
        "device": device,
    }
    # Only where they are set, so that cells from before these keys keep their names.
    training |= {name: on for name in ("batch", "compiled") if (on := getattr(trial.recipe, name))}
    cell = Cell(train_and_audit, {"training": training, "scores": trial.recipe.scores}, data)
    # As data, so that the folder's place is no part of the key.
    folder = Shared(f"checkpoints of {cell.key}", checkpoints and checkpoints / cell.key)
    return replace(cell, data=data | {"checkpoints": folder})


def is_stale(trial: Trial, outcome: Outcome | None) -> bool:
    """Whether the cell was trained by other code than is installed now."""
    if outcome is None or outcome.error is not None:
        return False
    return outcome.result.get("code") != code_of(trial.learner)


def split_pairs(
    trials: Sequence[Trial], outcomes: Sequence[Outcome | None]
) -> list[tuple[Trial, Trial]]:
    """Each host and VMR cell that differ in device or precision, and so in more than VMR."""
    ran = {
        trial.identity: (trial, (outcome.result["device"], outcome.result["bfloat16"]))
        for trial, outcome in zip(trials, outcomes, strict=True)
        if outcome is not None and "device" in outcome.result
    }
    pairs = []
    for trial, arithmetic in ran.values():
        host, of_host = ran.get(replace(trial, vmr=0.0).identity, (trial, arithmetic))
        if of_host != arithmetic:
            pairs.append((host, trial))
    return pairs


def run_seed_by_seed(
    grid: Grid, trials: Sequence[Trial], cells: Sequence[Cell], redo_stale: bool
) -> list[Outcome]:
    """Outcomes in the trials' order. A run that is cut short has whole seeds and pairs to show."""
    firsts: dict[object, int] = {}
    places = [
        (trial.block.seeds.index(trial.seed), firsts.setdefault(cell.scratch or at, at))
        for at, (trial, cell) in enumerate(zip(trials, cells, strict=True))
    ]
    order = sorted(range(len(trials)), key=places.__getitem__)
    again: set[str] = set()
    if redo_stale:
        again = _to_redo(trials, cells, [grid.finished(cell) for cell in cells])
    outcomes: dict[int, Outcome] = {}
    while True:
        finished = grid.run([cells[at] for at in order], "Cells", again)
        outcomes.update(zip(order, finished, strict=True))
        so_far = [outcomes[at] for at in range(len(trials))]
        # Only now is it known whether a new cell's precision is that of its stored partner.
        again = _to_redo(trials, cells, so_far) if redo_stale else set()
        order = [at for at in outcomes if cells[at].key in again and outcomes[at].reused]
        if not order:
            return so_far


def _to_redo(
    trials: Sequence[Trial], cells: Sequence[Cell], outcomes: Sequence[Outcome | None]
) -> set[str]:
    split = {trial for pair in split_pairs(trials, outcomes) for trial in pair}
    return {
        cell.key
        for trial, cell, outcome in zip(trials, cells, outcomes, strict=True)
        if trial in split or is_stale(trial, outcome)
    }
