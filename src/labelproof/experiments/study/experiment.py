"""A design as cells of a grid: the forests, then the trials, then the matched control."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from labelproof._util.errors import InputWarning
from labelproof.experiments.jobs.cells import Cell, Result, Shared
from labelproof.experiments.jobs.grid import Grid
from labelproof.experiments.study.choices import Choices
from labelproof.experiments.study.curves import DIFFICULTY, MATCHED, NONE, RCN, Curves, Noise
from labelproof.experiments.study.design import Design
from labelproof.experiments.study.difficulty import difficulty
from labelproof.experiments.study.oracle import Oracle, difficulty_rates
from labelproof.experiments.study.setup import PoolAndTest, Subject
from labelproof.experiments.study.trial import run_trial
from labelproof.io.digest import digest

_TRIAL_CHOICES = ("start", "c_grid", "intercept", "exposure", "draws")
_Trials = dict[tuple[str, Noise], np.ndarray]


def run_design(
    grid: Grid, name: str, subject: Subject, design: Design, *, control: bool = True
) -> Curves:
    """Every trial of the design on one data set. `control` adds the exposure-matched ones."""
    shared = Shared(f"{digest(subject.data)}:{subject.positive}", subject)
    experiment = _Experiment(grid, name, shared, design)
    curves = Curves(name, design, experiment.main())
    if control and design.rates:
        curves.trials.update(experiment.matched(curves))
    return curves


def matched_rates(final_exposure: np.ndarray) -> np.ndarray:
    """For each seed (a row), the mean over all the other seeds."""
    others = (final_exposure.sum(axis=0) - final_exposure) / (len(final_exposure) - 1)
    return others.round(12)


@dataclass(frozen=True)
class _Experiment:
    grid: Grid
    name: str
    subject: Shared
    design: Design

    def main(self) -> _Trials:
        design = self.design
        noisy = [(RCN, design.rates), (DIFFICULTY, design.rates)] if design.rates else []
        kinds = [(NONE, (0.0,)), *noisy]
        hardness = self._forests() if noisy else {}
        groups = [(plan, kind, rates) for kind, rates in kinds for plan in design.plans]
        cells = [
            self._cell(seed, plan, kind, rates, hardness[seed] if kind == DIFFICULTY else None)
            for seed in design.seeds
            for plan, kind, rates in groups
        ]
        results = self._run(cells, "trials")
        trials: _Trials = {}
        for offset, (plan, kind, rates) in enumerate(groups):
            trials |= _by_rate(plan, kind, rates, results[offset :: len(groups)])
        return trials

    def matched(self, main: Curves) -> _Trials:
        plan, rates = self.design.focus, self.design.rates
        final = [main.of(plan, Noise(DIFFICULTY, rate), "exposure")[:, -1] for rate in rates]
        by_seed = zip(self.design.seeds, matched_rates(np.column_stack(final)), strict=True)
        cells = [self._cell(seed, plan, MATCHED, own.tolist()) for seed, own in by_seed]
        return _by_rate(plan, MATCHED, rates, self._run(cells, "matched control"))

    def _forests(self) -> dict[int, Shared]:
        seeds, choices = self.design.seeds, self.design.choices
        forest = {
            "trees": choices.trees,
            "rows_per_tree": choices.rows_per_tree,
            "folds": choices.forest_folds,
        }
        data = {"subject": self.subject}
        cells = [Cell(judge_difficulty, {"seed": seed, **forest}, data) for seed in seeds]
        results = self._run(cells, "difficulty")
        return {
            seed: Shared(cell.key, result["difficulty"])
            for seed, cell, result in zip(seeds, cells, results, strict=True)
        }

    def _cell(
        self, seed: int, plan: str, kind: str, rates: Sequence[float], hard: Shared | None = None
    ) -> Cell:
        """It names only what affects it, so that changing anything else leaves it finished."""
        names: tuple[str, ...] = (*_TRIAL_CHOICES, "steepness") if hard else _TRIAL_CHOICES
        # Cells that were stored before the cap was a choice do not name it, and must be found.
        names += ("cap",) if hard and self.design.choices.cap != Choices.cap else ()
        settings = {
            "seed": seed,
            "plan": plan,
            "kind": kind,
            "rates": rates,
            "budgets": self.design.budgets,
            "chosen": {name: getattr(self.design.choices, name) for name in names},
        }
        data = {"subject": self.subject} | ({"hardness": hard} if hard else {})
        return Cell(run_trials, settings, data)

    def _run(self, cells: list[Cell], stage: str) -> list[Result]:
        outcomes = self.grid.run(cells, f"{self.name}: {stage}")
        failed = [(cell, o.error) for cell, o in zip(cells, outcomes, strict=True) if o.error]
        if failed:
            cell, error = failed[0]
            where = f"seed {cell.settings['seed']}, {cell.settings.get('plan', stage)}"
            raise ChildProcessError(
                f"{self.name}: {len(failed):,} of {len(cells):,} cells failed, and the others are "
                f"kept. The first ({where}): {error.rstrip('.')}"
            )
        return [outcome.result for outcome in outcomes]


def _by_rate(plan: str, kind: str, rates: Sequence[float], by_seed: list[Result]) -> _Trials:
    values = np.stack([result["curves"] for result in by_seed], axis=1)
    return {(plan, Noise(kind, rate)): trials for rate, trials in zip(rates, values, strict=True)}


def judge_difficulty(
    subject: Subject, seed: int, trees: int, rows_per_tree: int, folds: int
) -> Result:
    return {"difficulty": difficulty(_split(subject, seed), trees, rows_per_tree, folds)}


def run_trials(
    subject: Subject,
    seed: int,
    plan: str,
    kind: str,
    rates: Sequence[float],
    budgets: Sequence[int],
    chosen: dict[str, Any],
    hardness: np.ndarray | None = None,
) -> Result:
    """One seed, plan and kind of noise: `curves` is (rates, checkpoints, `RECORDED`)."""
    split, choices = _split(subject, seed), Choices(**chosen)
    first = split.first_rows(budgets[0], choices.start == "stratified")
    shared_oracle, curves = Oracle(split), []
    for rate in rates:
        oracle = shared_oracle if choices.draws == "shared" else Oracle(split, f"{kind} {rate}")
        if hardness is None:
            chances = np.full(len(split.y), rate)
        else:
            chances = difficulty_rates(hardness, rate, choices.steepness, choices.cap)
        curves.append(run_trial(split, first, oracle, chances, plan, budgets, choices))
    return {"curves": np.stack(curves)}


@lru_cache(maxsize=1)
def _split(subject: Subject, seed: int) -> PoolAndTest:
    """Kept, because a seed's cells come in a row, and encoding can cost more than a trial."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)  # They were given once, for the whole file.
        return PoolAndTest.of(subject, seed)
