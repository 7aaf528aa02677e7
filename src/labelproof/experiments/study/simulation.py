"""A design as jobs (the forests, the trials, the matched control), and their learning curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from labelproof._util.errors import muted_notes
from labelproof.experiments.jobs import Job, Result, Shared
from labelproof.experiments.runner import Runner
from labelproof.experiments.study.design import BASELINE, Choices, Design
from labelproof.experiments.study.noise import Oracle, difficulty, difficulty_rates
from labelproof.experiments.study.split import Split, Subject
from labelproof.experiments.study.trial import RECORDED, run_trial

NONE, RCN, DIFFICULTY, MATCHED = "none", "rcn", "difficulty", "matched"


class Noise(NamedTuple):
    kind: str
    rate: float


CLEAN = Noise(NONE, 0.0)


@dataclass(frozen=True, eq=False)
class Curves:
    """One data set's learning curves: for each plan and noise, (seeds, checkpoints, `RECORDED`)."""

    data: str
    design: Design
    trials: dict[tuple[str, Noise], np.ndarray]

    @property
    def noises(self) -> list[Noise]:
        """The conditions that every plan ran under."""
        return [CLEAN, *map(Noise._make, product((RCN, DIFFICULTY), self.design.rates))]

    def of(self, plan: str, noise: Noise, metric: str = "balanced_accuracy") -> np.ndarray:
        """Shape (seeds, checkpoints)."""
        return self.trials[plan, noise][..., RECORDED.index(metric)]

    def aulc(self, plan: str, noise: Noise) -> np.ndarray:
        """Each seed's area under the learning curve, divided by the span of the budgets."""
        return np.trapezoid(self.of(plan, noise), self.design.budgets) / np.ptp(self.design.budgets)

    def advantage(self, plan: str, noise: Noise) -> np.ndarray:
        return self.aulc(plan, noise) - self.aulc(BASELINE, noise)

    def frame(self, part: str = "main") -> pd.DataFrame:
        """A row for each checkpoint of each trial, as in curves.csv."""
        seeds, budgets = self.design.seeds, self.design.budgets
        rows = [
            (self.data, MATCHED if noise.kind == MATCHED else part, seed, plan, *noise, budget)
            for (plan, noise), seed, budget in product(self.trials, seeds, budgets)
        ]
        keys = ["data", "part", "seed", "strategy", "noise", "rate", "budget"]
        values = np.reshape(list(self.trials.values()), (len(rows), -1))
        return pd.DataFrame(rows, columns=keys).join(pd.DataFrame(values, columns=RECORDED))


def run_design(
    runner: Runner, name: str, subject: Subject, design: Design, *, control: bool = True
) -> Curves:
    """Every trial of the design on one data set. `control` adds the exposure-matched ones."""
    data, choices = {"subject": Shared(subject.digest, subject)}, design.choices
    curves = Curves(name, design, {})
    hardness: dict[int, Shared] = {}

    def trials_job(seed: int, plan: str, kind: str, rates: Sequence[float]) -> Job:
        """It names only what affects it, so that changing anything else leaves it finished."""
        names, inputs = ["start", "c_grid", "intercept", "exposure", "draws"], data
        if kind == DIFFICULTY:
            names, inputs = [*names, "steepness", "cap"], data | {"hardness": hardness[seed]}
        settings = {"seed": seed, "plan": plan, "kind": kind, "rates": rates}
        chosen = {name: getattr(choices, name) for name in names}
        return Job(run_trials, settings | {"budgets": design.budgets, "chosen": chosen}, inputs)

    def add_curves(jobs: Mapping[tuple[int, str, str], Job], stage: str) -> None:
        results = _results(runner, jobs, f"{name}: {stage}")
        for plan, kind in dict.fromkeys(key[1:] for key in jobs):
            by_rate = np.stack([results[seed, plan, kind]["curves"] for seed in design.seeds], 1)
            for rate, values in zip(kinds.get(kind, design.rates), by_rate, strict=True):
                curves.trials[plan, Noise(kind, rate)] = values

    kinds: dict[str, Sequence[float]] = {NONE: (0.0,)}
    if design.rates:
        kinds |= {RCN: design.rates, DIFFICULTY: design.rates}
        size = {"trees": choices.trees, "rows_per_tree": choices.rows_per_tree}
        size["folds"] = choices.forest_folds
        forests = {s: Job(estimate_difficulty, {"seed": s, **size}, data) for s in design.seeds}
        for seed, result in _results(runner, forests, f"{name}: difficulty").items():
            hardness[seed] = Shared(forests[seed].key, result["difficulty"])
    conditions = product(design.seeds, kinds, design.plans)
    add_curves({(s, p, k): trials_job(s, p, k, kinds[k]) for s, k, p in conditions}, "trials")
    if control and design.rates:
        plan = design.focus
        final = [curves.of(plan, Noise(DIFFICULTY, r), "exposure")[:, -1] for r in design.rates]
        own = zip(design.seeds, matched_rates(np.column_stack(final)).tolist(), strict=True)
        add_curves({(s, plan, MATCHED): trials_job(s, plan, MATCHED, r) for s, r in own}, "control")
    return curves


def matched_rates(final_exposure: np.ndarray) -> np.ndarray:
    """For each seed (a row), the mean over all the other seeds."""
    return ((final_exposure.sum(axis=0) - final_exposure) / (len(final_exposure) - 1)).round(12)


def _results(runner: Runner, jobs: Mapping[Any, Job], stage: str) -> dict[Any, Result]:
    outcomes = dict(zip(jobs, runner.run(list(jobs.values()), stage), strict=True))
    if failed := [(jobs[key].settings, one.error) for key, one in outcomes.items() if one.error]:
        settings, error = failed[0]
        raise ChildProcessError(
            f"{stage}: {len(failed):,} of {len(jobs):,} cells failed, and the others are kept. "
            f"One (seed {settings['seed']}, {settings.get('plan', 'forest')}): {error.rstrip('.')}"
        )
    return {key: outcome.result for key, outcome in outcomes.items()}


def estimate_difficulty(subject: Subject, seed: int, **forest: int) -> Result:
    return {"difficulty": difficulty(_split(subject, seed), **forest)}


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
    split, choices, curves = _split(subject, seed), Choices(**chosen), []
    first = split.first_rows(budgets[0], choices.start == "stratified")
    for rate in rates:
        oracle = Oracle(split, "shared" if choices.draws == "shared" else f"{kind} {rate}")
        flip_rates = np.full(len(split.y), rate)
        if hardness is not None:
            flip_rates = difficulty_rates(hardness, rate, choices.steepness, choices.cap)
        curves.append(run_trial(split, first, oracle, flip_rates, plan, budgets, choices))
    return {"curves": np.stack(curves)}


_last_split: dict[tuple[str, int], Split] = {}


def _split(subject: Subject, seed: int) -> Split:
    """Kept, because a seed's jobs come in a row, and encoding can cost more than a trial."""
    if (key := (subject.digest, seed)) not in _last_split:
        _last_split.clear()
        with muted_notes():  # They were given once, for the whole file.
            _last_split[key] = Split.of(subject, seed)
    return _last_split[key]
