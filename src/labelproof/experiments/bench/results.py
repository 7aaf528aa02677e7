"""A finished grid: a row per cell, and what its figures draw."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from labelproof.auditing.metrics.collapse import GROUPS
from labelproof.auditing.result import KINDS
from labelproof.experiments.bench.cell import trusted_rows
from labelproof.experiments.bench.materials import INPUTS, TEST, DataCache, Labelling
from labelproof.experiments.bench.plan import is_stale, labelling_of
from labelproof.experiments.bench.seeds import SETTING
from labelproof.experiments.bench.trials import IDENTITY, Trial
from labelproof.experiments.jobs.cells import Outcome, Result

CLEAN, SYNTHETIC, REAL = "clean", "synthetic", "real"
FROZEN, LEARNED = "frozen", "learned"
DETECTION = [f"{kind}_{figure}" for kind in KINDS for figure in ("auroc", "fpr95")]
HEADLINE = ["accuracy", *DETECTION]
TAXONOMY = [f"{group}_{figure}" for group in GROUPS for figure in ("mass", "auroc")]
MISTAKES = "wrong_vs_far_auroc"
_LABELS = ["wrong_share", "trusted_share", "trusted_precision"]
_FIGURES = [*HEADLINE, "seconds", "ece", "nll", MISTAKES, *TAXONOMY, *_LABELS]
_DESCRIPTION = ["noise_kind", "family", "net", "epochs", "preset", "error"]
_PROVENANCE = ["cpu_seconds", "shared_epochs", "device", "bfloat16", "code", "stale", "features"]
NOT_RUN = "It has not been run."


@dataclass(frozen=True, eq=False)
class Benchmark:
    """`results` and `scores` are the two CSV files. `outcomes` is by each cell's `IDENTITY`.

    `sets` gives each data name's rows by role, and `conventions` what each noise spec means.
    """

    results: pd.DataFrame
    scores: pd.DataFrame
    outcomes: Mapping[tuple[Any, ...], Outcome]
    sets: Mapping[str, Mapping[str, int]]
    conventions: Mapping[tuple[str, str], str]

    @property
    def failed(self) -> pd.DataFrame:
        return self.results[self.results.error.notna() & (self.results.error != NOT_RUN)]

    @property
    def missing(self) -> pd.DataFrame:
        return self.results[self.results.error == NOT_RUN]

    @property
    def finished(self) -> pd.DataFrame:
        """The cells with figures. `method` names the learner together with its VMR weight."""
        cells = self.results[self.results.error.isna()]
        return cells.assign(method=self.methods(cells))

    def methods(self, cells: pd.DataFrame, titles: Mapping[str, str] = {}) -> list[str]:
        """Each cell's learner, under its title if it has one, and its VMR weight."""
        one_weight = self.results.vmr[self.results.vmr > 0].nunique() == 1
        return [
            titles.get(learner, learner)
            + ("" if vmr == 0 else " + VMR" if one_weight else f" + VMR {vmr:g}")
            for learner, vmr in zip(cells.learner, cells.vmr, strict=True)
        ]

    @property
    def whole_seeds(self) -> pd.DataFrame:
        """`finished`, for means over many cells. A seed that is under way would have to be left
        out, or else most cells of the others. It stays only where its family has no whole seed."""
        cells, begun = self.finished, self.missing.set_index(["family", "seed"]).index
        whole = pd.Series(~cells.set_index(["family", "seed"]).index.isin(begun), cells.index)
        return cells[whole | ~whole.groupby(cells.family).transform("any")]


def by_setting(cells: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each data set and noise, in the grid's order, under its title."""
    for (data, noise), rows in cells.groupby(SETTING, sort=False):
        if noise != "none":
            yield f"{data} {noise}", rows
        else:
            yield f"{data} clean" if rows.noise_kind.iloc[0] == CLEAN else str(data), rows


def gather(trials: Sequence[Trial], outcomes: Sequence[Outcome], cache: DataCache) -> Benchmark:
    rows, scores = [], []
    for trial, outcome, family in zip(trials, outcomes, _families(trials, cache), strict=True):
        identity = dict(zip(IDENTITY, trial.identity, strict=True))
        rows.append(identity | _description(trial, outcome, cache) | {"family": family})
        if outcome.error is None:
            rows[-1] |= _figures(outcome.result["audit"]) | {"seconds": outcome.seconds}
            rows[-1] |= _provenance(trial, outcome)
            rows[-1] |= _trust(outcome.result, labelling_of(trial, cache))
            scores += [identity | row for row in _score_rows(outcome.result["audit"])]
    columns = [*IDENTITY, *_FIGURES, *_DESCRIPTION, *_PROVENANCE, "batch"]
    results = pd.DataFrame(rows, columns=columns)
    kinds = dict.fromkeys([*_FIGURES, "cpu_seconds"], "float")
    kinds |= dict.fromkeys(["epochs", "shared_epochs", "batch"], "Int64")
    kinds |= dict.fromkeys(["bfloat16", "stale"], "boolean")
    tasks = {trial.task.name: trial.task for trial in trials}
    return Benchmark(
        results.astype(kinds),
        pd.DataFrame(scores, columns=[*IDENTITY, "score", "kind", "set", "auroc", "fpr95"]),
        {trial.identity: outcome for trial, outcome in zip(trials, outcomes, strict=True)},
        {
            name: {role: len(data) for role, data in cache.sets(task).items()}
            for name, task in tasks.items()
        },
        {trial.identity[:2]: labelling_of(trial, cache).convention for trial in trials},
    )


def _description(trial: Trial, outcome: Outcome, cache: DataCache) -> dict[str, Any]:
    own_noise = REAL if cache.has_real_noise(trial.task) else CLEAN
    wrong_share = labelling_of(trial, cache).wrong_share()
    # A rate of 0 is a common way to ask for no noise.
    added = trial.noise != "none" and wrong_share != 0
    learned = outcome.result.get("learner", {})
    return {
        "wrong_share": wrong_share,
        "noise_kind": SYNTHETIC if added else own_noise,
        "net": learned.get("net", trial.recipe.net),
        "epochs": learned.get("epochs", trial.recipe.epochs),
        "preset": trial.recipe.preset,
        "batch": trial.recipe.batch,
        "error": outcome.error,
        "features": FROZEN if cache.is_embedded(trial.task) else LEARNED,
    }


def _provenance(trial: Trial, outcome: Outcome) -> dict[str, Any]:
    """Cells of the first release recorded none of this."""
    return {name: outcome.result.get(name) for name in ("device", "bfloat16", "code")} | {
        "cpu_seconds": outcome.cpu_seconds,
        "shared_epochs": outcome.result["learner"].get("shared_epochs", 0),
        "stale": is_stale(trial, outcome),
    }


def _figures(audit: Mapping[str, Any]) -> dict[str, Any]:
    score = audit["scores"][audit["primary"]]
    figures = {name: audit[name] for name in ("accuracy", "ece", "nll")}
    for kind in KINDS:
        figures |= {f"{kind}_{name}": score[kind][name] for name in ("auroc", "fpr95")}
    if diagnosis := audit["collapse"]["far"]:
        for group in GROUPS:
            one = diagnosis["groups"][group]
            figures |= {f"{group}_mass": one["share"], f"{group}_auroc": one["auroc"]}
    return figures | {MISTAKES: score[MISTAKES]}


def _trust(result: Result, labelling: Labelling) -> dict[str, float | None]:
    """For a learner that selects rows: how many labels it believed, and how many were right."""
    if (trusted := trusted_rows(result)) is None:
        return {}
    wrong = labelling.wrong_share(trusted)
    return {
        "trusted_share": result["learner"].get("trusted_share"),
        "trusted_precision": None if wrong is None else 1 - wrong,
    }


def _score_rows(audit: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for score, figures in audit["scores"].items():
        for name, one in figures["sets"].items():
            where = {"score": score, "kind": audit["data"]["sets"][name]["kind"], "set": name}
            yield where | {"auroc": one["auroc"], "fpr95": one["fpr95"]}


def _families(trials: Sequence[Trial], cache: DataCache) -> list[str]:
    """Name the cells that differ only in their labels, learner, VMR and seed after their data.

    Learners may differ in their epochs, as long as each has the same throughout a family.
    """
    settings: dict[tuple[object, ...], dict[str, int | None]] = {}
    places = []
    for trial in trials:
        shared, recipe = cache.shared(trial.task), trial.recipe
        roles = [INPUTS, TEST, *sorted(role for role in shared if role.startswith("far:"))]
        digests = tuple(shared[role].digest for role in roles)
        kind = digests, trial.task.encoder, recipe.net, recipe.batch, bool(trial.block.presets)
        places.append((kind, trial.task.name, trial.noise))
        settings.setdefault(places[-1], {})[trial.learner] = recipe.epochs
    families: dict[str, tuple[object, dict[str, int | None]]] = {}
    names = {}
    for place, epochs in settings.items():
        fitting = (
            name
            for name, (kind, known) in families.items()
            if kind == place[0] and known | epochs == epochs | known
        )
        new = f"{place[1]} ({len(families) + 1})" if place[1] in families else str(place[1])
        names[place] = next(fitting, new)
        families.setdefault(names[place], (place[0], {}))[1].update(epochs)
    return [names[place] for place in places]
