"""The paper's tables, as numbers: a mean and an interval over seeds in each place."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from labelproof._util.stats.intervals import Estimate
from labelproof.auditing.scoring import score_title
from labelproof.experiments.bench.results import (
    CLEAN,
    HEADLINE,
    MISTAKES,
    REAL,
    TAXONOMY,
    Benchmark,
    by_setting,
)
from labelproof.experiments.bench.seeds import by_seed, over_seeds, vmr_changes
from labelproof.experiments.bench.trials import IDENTITY

TITLES = {
    "accuracy": "Accuracy",
    "near_auroc": "Near AUROC",
    "near_fpr95": "Near FPR95",
    "far_auroc": "Far AUROC",
    "far_fpr95": "Far FPR95",
}
PAPER_NAMES = {
    name.lower(): name
    for names in (
        ("CE", "DivideMix", "LongReMix", "L2B", "PSSCL", "UNICON", "RRL", "ProMix"),
        ("GCE", "GCE+CL", "MixUp", "ELR+", "SOP+", "MOIT+", "Sel-CL+", "BR", "DMLP"),
    )
    for name in names
} | {"auto": "labelproof auto"}
_COMBINED = {"accuracy": "ACC", "near_auroc": "Near", "far_auroc": "Far"}
_SETTINGS_ABREAST = 3
_CHANGES = ["far_auroc", "far_fpr95", "near_auroc", "accuracy"]
_GROUPS = ["Right, high", "Right, low", "Wrong, high", "Wrong, low"]
_RANKED = "Best in bold, runner-up underlined."
_PAIRED = (
    "Points of change from the same learner without VMR, on the same labels and seed. "
    "Bold where a change shows and its interval leaves out zero."
)


@dataclass(frozen=True)
class Entry:
    """`seeds` counts the figures behind it. `mark` is "bold", "underline" or nothing."""

    estimate: Estimate
    seeds: int = 0
    mark: str | None = None

    @classmethod
    def of(cls, values: pd.Series) -> "Entry":
        return cls(over_seeds(values), int(values.count()))


@dataclass(frozen=True)
class Table:
    """`name` is that of its files. `heads` has a title for each column, in two lines.

    Each run of `span` columns shares its first line.
    """

    section: str
    name: str
    title: str
    note: str
    heads: list[tuple[str, str]]
    rows: dict[str, list[Entry]]
    signed: bool = False
    span: int = 1

    @property
    def panels(self) -> list["Table"]:
        """Parts that fit a page, to stand one above the other. Each omits its empty rows."""
        if self.span == 1:
            return [self]
        width, panels = _SETTINGS_ABREAST * self.span, []
        for start in range(0, len(self.heads), width):
            rows = {name: row[start : start + width] for name, row in self.rows.items()}
            rows = {name: row for name, row in rows.items() if any(one.seeds for one in row)}
            panels.append(replace(self, heads=self.heads[start : start + width], rows=rows))
        return panels

    @property
    def seeds(self) -> int:
        return max(entry.seeds for row in self.rows.values() for entry in row)


def make_tables(benchmark: Benchmark) -> list[Table]:
    """A table that would hold no figure, as with no near set or no VMR, is left out."""
    cells = benchmark.finished
    if cells.empty:
        return []
    made = [
        *_combined(benchmark),
        *_learners(cells),
        *_taxonomy(benchmark),
        *_vmr(benchmark),
        *_scores(benchmark),
    ]
    tables = [table for table in made if table.rows and table.seeds]
    names = file_names([table.name for table in tables])
    return [replace(table, name=name) for table, name in zip(tables, names, strict=True)]


def file_names(titles: list[str]) -> list[str]:
    """Distinct, and safe on any system and in LaTeX, whatever the user called the data."""
    names: list[str] = []
    for title in titles:
        name = re.sub("[^a-z0-9]+", "-", title.lower())[:80].strip("-")
        names.append(f"{name}--{len(names) + 1}" if name in names else name)
    return names


def _combined(benchmark: Benchmark) -> Iterator[Table]:
    """In the manner of the paper's Table 1: accuracy beside detection, for every setting."""
    cells = benchmark.finished
    cells = cells.assign(method=benchmark.methods(cells, PAPER_NAMES))
    figures = [figure for figure in _COMBINED if cells[figure].count()]
    places = [(title, rows, figure) for title, rows in by_setting(cells) for figure in figures]
    heads = [(title, _COMBINED[figure]) for title, _, figure in places]
    rows = _rows(cells, [_ranked(_column(rows, figure)) for _, rows, figure in places])
    note = f"Near and Far are AUROC under Energy, averaged over the sets. {_RANKED}"
    if len(figures) > 1:
        title = "Accuracy (ACC) and OOD detection (%)"
        yield Table("combined", "table1", title, note, heads, rows, span=len(figures))


def _learners(cells: pd.DataFrame) -> Iterator[Table]:
    real = cells.noise_kind == REAL
    for kind, part in (("synthetic", cells[~real]), ("real", cells[real])):
        settings = [rows for _, rows in by_setting(part)]
        heads = [(rows.data.iloc[0], _noise_title(rows)) for rows in settings]
        for figure in HEADLINE:
            lower = figure.endswith("fpr95")
            columns = [_ranked(_column(rows, figure), lower) for rows in settings]
            title = f"{TITLES[figure]} (%) under {kind} noise"
            note = f"{'Lower' if lower else 'Higher'} is better. {_RANKED}"
            note += "" if figure == "accuracy" else " Energy score, averaged over the sets."
            yield Table("learners", f"{kind} {figure}", title, note, heads, _rows(part, columns))


def _noise_title(setting: pd.DataFrame) -> str:
    first = setting.iloc[0]
    if first.noise_kind != REAL:
        return first.noise
    return "" if pd.isna(first.wrong_share) else f"{first.wrong_share:.0%} wrong"


def _taxonomy(benchmark: Benchmark) -> Iterator[Table]:
    heads = [("All wrong", "AUROC")]
    heads += [(group, figure) for group in _GROUPS for figure in ("mass", "AUROC")]
    for setting, cells in by_setting(benchmark.finished):
        sets = benchmark.sets[cells.data.iloc[0]]
        far = sum(rows for role, rows in sets.items() if role.startswith("far:"))
        note = (
            "Test rows are right or wrong, and above (high) or below (low) the median confidence. "
            f"The fifth group is the {far:,} pooled far-OOD rows, against which each AUROC is "
            "taken, with Energy."
        )
        rows = _rows(cells, [_column(cells, figure) for figure in [MISTAKES, *TAXONOMY]])
        title = f"The five groups (%) on {setting}"
        yield Table("taxonomy", f"taxonomy {setting}", title, note, heads, rows)


def _vmr(benchmark: Benchmark) -> Iterator[Table]:
    whole, changes = (vmr_changes(c, _CHANGES) for c in (benchmark.whole_seeds, benchmark.finished))
    heads = [(TITLES[figure], "") for figure in _CHANGES]
    parts = [*_noisy_families(whole, at_least=2), *by_setting(changes)]
    for part, pairs in parts:
        rows = _rows(pairs, [_clear_of_zero(_column(pairs, figure)) for figure in _CHANGES])
        yield Table("vmr", f"vmr {part}", f"VMR on {part}", _PAIRED, heads, rows, signed=True)


def _scores(benchmark: Benchmark) -> Iterator[Table]:
    far = benchmark.scores[benchmark.scores.kind == "far"]
    if far.empty:
        return
    aurocs = far.pivot_table(index=IDENTITY, columns="score", values="auroc", sort=False)
    # A score's name could be a column's, so the two are kept apart.
    joined = benchmark.whole_seeds.join(aurocs.add_prefix("score "), on=IDENTITY)
    for part, cells in _noisy_families(joined, at_least=1):
        names = [name for name in aurocs if cells[f"score {name}"].notna().any()]
        rows = _rows(cells, [_ranked(_column(cells, f"score {name}")) for name in names])
        heads = [(score_title(name), "") for name in names]
        title = f"Far AUROC (%) by score on {part}"
        if names:
            yield Table("scores", f"scores {part}", title, _RANKED, heads, rows)


def _noisy_families(cells: pd.DataFrame, at_least: int) -> Iterator[tuple[str, pd.DataFrame]]:
    for family, rows in cells[cells.noise_kind != CLEAN].groupby("family", sort=False):
        settings = [title for title, _ in by_setting(rows)]
        if len(settings) >= at_least:
            yield settings[0] if len(settings) == 1 else f"{family}, all noisy settings", rows


def _column(cells: pd.DataFrame, figure: str) -> dict[str, Entry]:
    """Each method's figure. Over several settings, a seed's figure is its mean over them."""
    several = len(list(by_setting(cells))) > 1
    return {
        str(method): Entry.of(by_seed(rows, figure).mean() if several else rows[figure])
        for method, rows in cells.groupby("method", sort=False)
    }


def _rows(cells: pd.DataFrame, columns: list[dict[str, Entry]]) -> dict[str, list[Entry]]:
    blank = Entry(Estimate(None))
    return {name: [column.get(name, blank) for column in columns] for name in cells.method.unique()}


def _ranked(column: Mapping[str, Entry], lower_is_better: bool = False) -> dict[str, Entry]:
    """Means that print alike share a mark."""
    shown = {
        name: round(100 * entry.estimate.value, 1)
        for name, entry in column.items()
        if entry.estimate.value is not None
    }
    order = sorted(set(shown.values()), reverse=not lower_is_better) if len(shown) > 1 else []
    marks: dict[float | None, str] = dict(zip(order, ("bold", "underline"), strict=False))
    return {name: replace(entry, mark=marks.get(shown.get(name))) for name, entry in column.items()}


def _clear_of_zero(column: Mapping[str, Entry]) -> dict[str, Entry]:
    def marked(entry: Entry) -> Entry:
        low, high = entry.estimate.interval or (0, 0)
        prints_as_zero = round(100 * (entry.estimate.value or 0), 1) == 0
        return entry if low <= 0 <= high or prints_as_zero else replace(entry, mark="bold")

    return {name: marked(entry) for name, entry in column.items()}
