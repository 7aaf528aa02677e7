"""A benchmark's page, and its tables and figures as files for a paper."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from labelproof.experiments.bench.claims import CLAIMS
from labelproof.experiments.bench.results import REAL, Benchmark, by_setting
from labelproof.experiments.bench.tables import file_names, make_tables
from labelproof.experiments.bench.trials import IDENTITY
from labelproof.experiments.bench.verdicts import Finding
from labelproof.experiments.report.bench import figures as bench_figures
from labelproof.experiments.report.bench import markup as bench_markup
from labelproof.experiments.report.bench import words as bench_words
from labelproof.io.tables.csv import write_csv
from labelproof.report.page import write_page


def write_bench_report(
    benchmark: Benchmark,
    findings: Sequence[Finding],
    notes: Sequence[str],
    folder: Path,
    name: str,
    all_figures: bool,
) -> None:
    """Write report.html, tables/ and figures/ into `folder`."""
    tables, cells = make_tables(benchmark), benchmark.finished
    for subfolder in ("tables", "figures"):
        (folder / subfolder).mkdir()
    for table in tables:
        for suffix, markup in ((".md", bench_markup.markdown), (".tex", bench_markup.latex)):
            (folder / "tables" / (table.name + suffix)).write_text(markup(table), encoding="utf-8")
        write_csv(bench_markup.frame(table), folder / "tables" / f"{table.name}.csv")
    write_page(
        folder / "report.html",
        "experiments/report/bench/page.html",
        name=name,
        cells=cells,
        settings=list(_settings(benchmark)),
        claims=CLAIMS,
        findings=findings,
        leaders=bench_words.leaders(benchmark),
        failures=bench_words.failures(benchmark),
        missing=bench_words.missing(benchmark),
        planned=len(benchmark.results),
        tables=tables,
        profiles=list(_profiles(cells, folder / "figures")),
        pairs=_pairs(benchmark, cells if all_figures else _noisiest(cells), folder / "figures"),
        messages=notes,
        words=bench_words,
        markup=bench_markup,
    )


def _settings(benchmark: Benchmark) -> Iterator[dict[str, Any]]:
    for title, cells in by_setting(benchmark.results):
        first = cells.iloc[0]
        epochs = sorted(set(cells.epochs.dropna()))
        yield {
            "title": title,
            "family": first.family,
            "noise": "real"
            if first.noise_kind == REAL
            else benchmark.conventions[first.data, first.noise],
            "wrong": None if cells.wrong_share.isna().all() else cells.wrong_share.mean(),
            "sets": benchmark.sets[first.data],
            "nets": ", ".join(cells.net.dropna().unique()),
            "epochs": " to ".join(dict.fromkeys(map(str, epochs[:1] + epochs[-1:]))),
            "batch": cells.batch.max() if cells.batch.notna().any() else None,
            "seeds": cells.seed.nunique(),
        }


def _profiles(cells: pd.DataFrame, folder: Path) -> Iterator[tuple[str, str]]:
    settings = list(by_setting(cells))
    names = file_names([f"profile {title}" for title, _ in settings])
    for (title, rows), name in zip(settings, names, strict=True):
        yield bench_figures.profile(rows, folder / f"{name}.pdf"), title


def _noisiest(cells: pd.DataFrame) -> pd.DataFrame:
    """Each family's setting with the most wrong labels. Real noise comes before synthetic."""

    def noisiness(rows: pd.DataFrame) -> tuple[bool, bool, float]:
        compared = rows.vmr.nunique() > 1
        return compared, rows.noise_kind.iloc[0] == REAL, rows.wrong_share.fillna(0).mean()

    chosen = [
        max((rows for _, rows in by_setting(family)), key=noisiness)
        for _, family in cells.groupby("family", sort=False)
    ]
    return pd.concat(chosen) if chosen else cells


def _pairs(
    benchmark: Benchmark, cells: pd.DataFrame, folder: Path
) -> list[tuple[str, list[tuple[str, str]]]]:
    """For each setting, each learner's figure of its first seed that has every weight."""
    settings, pairs = list(by_setting(cells)), []
    names = file_names([f"energy {title}" for title, _ in settings])
    for (title, rows), name in zip(settings, names, strict=True):
        figures, learners = [], list(rows.learner.unique())
        for learner, suffix in zip(learners, file_names(learners), strict=True):
            runs = rows[rows.learner == learner].groupby("seed", sort=False)
            seed, shown = max(runs, key=lambda run: len(run[1]))
            results = {
                cell.vmr: benchmark.outcomes[tuple(cell)].result
                for cell in shown.sort_values("vmr")[IDENTITY].itertuples(index=False)
            }
            uri = bench_figures.before_and_after(results, folder / f"{name}-{suffix}.pdf")
            figures.append((uri, f"{learner} on {title}, seed {seed}"))
        pairs.append((title, figures))
    return pairs
