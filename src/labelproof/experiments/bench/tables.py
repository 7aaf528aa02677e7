"""The paper's tables as numbers: a mean and an interval over seeds for each method."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from labelproof.auditing.scoring import score_title
from labelproof.experiments.bench import results
from labelproof.experiments.bench.results import Benchmark, by_setting
from labelproof.experiments.bench.statistics import SETTING, by_seed, seed_mean, vmr_changes

TITLES = {
    "accuracy": "Accuracy",
    "near_auroc": "Near AUROC",
    "near_fpr95": "Near FPR95",
    "far_auroc": "Far AUROC",
    "far_fpr95": "Far FPR95",
}
MAIN_METRICS = {"accuracy": "ACC", "near_auroc": "Near", "far_auroc": "Far"}
PAPER_NAMES = {
    name.lower(): name
    for names in (
        ("CE", "DivideMix", "LongReMix", "L2B", "PSSCL", "UNICON", "RRL", "ProMix"),
        ("GCE", "GCE+CL", "MixUp", "ELR+", "SOP+", "MOIT+", "Sel-CL+", "BR", "DMLP"),
    )
    for name in names
} | {"auto": "labelproof auto"}
_CHANGES = ["far_auroc", "far_fpr95", "near_auroc", "accuracy"]
_GROUPS = ["Right, high", "Right, low", "Wrong, high", "Wrong, low"]
_RANKED = "Best in bold, runner-up underlined."


@dataclass(frozen=True)
class Table:
    """`columns` are from `summarise`, each under a title of two lines. `name` is for its files."""

    section: str
    name: str
    title: str
    note: str
    columns: dict[tuple[str, str], pd.DataFrame]


def summarise(trials: pd.DataFrame, metric: str, by: str = "method") -> pd.DataFrame:
    """`mean`, `low` and `high` in per cent, and the number of `seeds`, for each value of `by`.

    Over several settings, a seed's figure is its mean over them.
    """
    several, rows = trials.groupby(SETTING).ngroups > 1, {}
    for name, own in trials.groupby(by, sort=False):
        values = by_seed(own, metric).mean() if several else own[metric]
        found = seed_mean(values)
        percents = 100 * np.array([found.value, *(found.interval or (None, None))], float)
        rows[name] = [*percents, values.count()]
    return pd.DataFrame(rows.values(), list(rows), ["mean", "low", "high", "seeds"]).assign(mark="")


def _ranked(trials: pd.DataFrame, metric: str) -> pd.DataFrame:
    """With the best two marked. Means that print alike share a mark."""
    column = summarise(trials, metric)
    shown = column["mean"].map(partial(round, ndigits=1))
    ranks = shown.rank(method="dense", ascending=metric.endswith("fpr95"))
    marks = ranks.map({1: "bold", 2: "underline"}).fillna("")
    return column.assign(mark=marks) if shown.count() > 1 else column


def _changed(pairs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """With a mark where a change shows and its interval leaves out zero."""
    column = summarise(pairs, metric)
    clear = (column.low * column.high > 0) & (column["mean"].abs() > 0.05)
    return column.assign(mark=np.where(clear, "bold", ""))


def make_tables(benchmark: Benchmark) -> list[Table]:
    """All that hold a figure: a grid with no near set or no VMR has fewer."""
    makers = _combined, _by_noise, _taxonomy, _vmr, _by_score
    tables = [table for make in makers for table in make(benchmark)]
    return [one for one in tables if any(column.seeds.any() for column in one.columns.values())]


def _combined(benchmark: Benchmark) -> Iterator[Table]:
    """In the manner of the paper's Table 1: accuracy beside detection, for every setting."""
    trials = benchmark.finished
    trials = trials.assign(method=benchmark.methods(trials.replace({"learner": PAPER_NAMES})))
    if len(metrics := [metric for metric in MAIN_METRICS if trials[metric].count()]) > 1:
        columns = {
            (setting, MAIN_METRICS[metric]): _ranked(rows, metric)
            for setting, rows in by_setting(trials)
            for metric in metrics
        }
        note = f"Near and Far are AUROC under Energy, averaged over the sets. {_RANKED}"
        yield Table("combined", "table1", "Accuracy (ACC) and OOD detection (%)", note, columns)


def _by_noise(benchmark: Benchmark) -> Iterator[Table]:
    real = benchmark.finished.noise_kind == results.REAL
    for kind, part in ("synthetic", benchmark.finished[~real]), ("real", benchmark.finished[real]):
        for metric in results.HEADLINE:
            columns = {_noise_title(rows): _ranked(rows, metric) for _, rows in by_setting(part)}
            title = f"{TITLES[metric]} (%) under {kind} noise"
            note = f"{'Lower' if metric.endswith('fpr95') else 'Higher'} is better. {_RANKED}"
            note += "" if metric == "accuracy" else " Energy score, averaged over the sets."
            yield Table("learners", f"{kind} {metric}", title, note, columns)


def _noise_title(setting: pd.DataFrame) -> tuple[str, str]:
    first = setting.iloc[0]
    if first.noise_kind != results.REAL:
        return first.data, first.noise
    return first.data, "" if pd.isna(first.wrong_share) else f"{first.wrong_share:.0%} wrong"


def _taxonomy(benchmark: Benchmark) -> Iterator[Table]:
    heads = [("All wrong", "AUROC"), *((one, sub) for one in _GROUPS for sub in ("mass", "AUROC"))]
    metrics = dict(zip(heads, [results.MISTAKES, *results.TAXONOMY], strict=True))
    note = (
        "Test rows are right or wrong, and above (high) or below (low) the median confidence. "
        "Each AUROC is under Energy, against the fifth group: the pooled far-OOD rows."
    )
    for setting, trials in by_setting(benchmark.finished):
        columns = {head: summarise(trials, metric) for head, metric in metrics.items()}
        title = f"The five groups (%) on {setting}"
        yield Table("taxonomy", f"taxonomy {setting}", title, note, columns)


def _vmr(benchmark: Benchmark) -> Iterator[Table]:
    note = (
        "Points of change from the same learner without VMR, on the same labels and seed. "
        "Bold where a change shows and its interval leaves out zero."
    )
    families = _noisy_families(vmr_changes(benchmark.whole_seeds, _CHANGES), at_least=2)
    for part, pairs in [*families, *by_setting(vmr_changes(benchmark.finished, _CHANGES))]:
        columns = {(TITLES[metric], ""): _changed(pairs, metric) for metric in _CHANGES}
        yield Table("vmr", f"vmr {part}", f"VMR on {part}", note, columns)


def _by_score(benchmark: Benchmark) -> Iterator[Table]:
    for part, trials in _noisy_families(benchmark.whole_seeds, at_least=1):
        scores = trials.filter(regex="^score ").dropna(axis=1, how="all").columns
        columns = {(score_title(s.removeprefix("score ")), ""): _ranked(trials, s) for s in scores}
        title = f"Far AUROC (%) by score on {part}"
        yield Table("scores", f"scores {part}", title, _RANKED, columns)


def _noisy_families(trials: pd.DataFrame, at_least: int) -> Iterator[tuple[str, pd.DataFrame]]:
    for family, rows in trials[trials.noise_kind != results.CLEAN].groupby("family", sort=False):
        settings = [title for title, _ in by_setting(rows)]
        if len(settings) >= at_least:
            yield settings[0] if len(settings) == 1 else f"{family}, all noisy settings", rows
