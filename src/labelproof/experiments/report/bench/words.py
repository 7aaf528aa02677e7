"""What a benchmark says in sentences, on its page and in the terminal."""

from collections.abc import Sequence

import pandas as pd

from labelproof.experiments.bench.claims import SCORES
from labelproof.experiments.bench.results import Benchmark, by_setting
from labelproof.experiments.bench.trials import IDENTITY, cell_name
from labelproof.experiments.bench.verdicts import NOT_HELD, NOT_TESTED, Check, Finding
from labelproof.experiments.report.bench.markup import points

_FAILURES_SHOWN = 10


def check_text(check: Check) -> str:
    limit = f" To hold, it must be {check.side} {_shown(check, check.limit)}." if check.side else ""
    published = f" Published: {check.published}." if check.published else ""
    return f"{_figure_text(check)}.{limit}{published}"


def evidence(finding: Finding) -> str:
    """Why the claim is not tested, or else the figures that decide it."""
    if finding.verdict == NOT_TESTED:
        return finding.reason or ""
    checks = finding.deciding
    if finding.claim is SCORES:
        checks = [min(checks, key=lambda one: (one.verdict != NOT_HELD, one.estimate.value or 0))]
    return " ".join(f"{_figure_text(check)}." for check in checks)


def _figure_text(check: Check) -> str:
    value, interval = check.estimate.value, check.estimate.interval
    if value is None:
        return f"{check.name}: undefined"
    text = f"{check.name}: {_shown(check, value)}{' points' * (check.unit == 'change')}"
    if interval is None:
        return text
    return f"{text} ({_shown(check, interval[0])} to {_shown(check, interval[1])})"


def _shown(check: Check, figure: float) -> str:
    if check.unit == "level":
        return points(figure)
    # A second decimal, since the limits are half a point.
    return f"{round(100 * figure, 2) + 0.0:+.2f}" if check.unit == "change" else f"{figure:.2f}"


def leaders(benchmark: Benchmark) -> list[dict[str, str]]:
    """For each setting, the most accurate method and the best at far OOD, by their means."""
    rows = []
    for setting, cells in by_setting(benchmark.finished):
        means = cells.groupby("method", sort=False)[["accuracy", "far_auroc"]].mean()
        row = {"setting": setting, "accuracy": "n/a", "far_auroc": "n/a"}
        for figure, values in means.dropna(axis=1, how="all").items():
            row[str(figure)] = f"{values.idxmax()}: {points(values.max())}"
        rows.append(row)
    return rows


def closing_lines(benchmark: Benchmark, findings: Sequence[Finding]) -> list[str]:
    reused = sum(outcome.reused for outcome in benchmark.outcomes.values())
    done, total = len(benchmark.finished), len(benchmark.results)
    return [
        f"{done:,} of {total:,} cells finished, {reused:,} of them in an earlier run.",
        *(f"Not run yet: {line}." for line in missing(benchmark)),
        *(f"- {one.claim.title} ({one.scope}): {one.verdict}. {evidence(one)}" for one in findings),
    ]


def missing(benchmark: Benchmark) -> list[str]:
    """A line for each seed that has not begun, and for each unfinished setting of the others."""
    lines = []
    for seed, cells in benchmark.missing.groupby("seed", sort=False):
        if len(cells) == (benchmark.results.seed == seed).sum():
            lines.append(f"all of seed {seed}")
            continue
        for setting, rows in by_setting(cells):
            lines.append(f"seed {seed} of {', '.join(benchmark.methods(rows))} on {setting}")
    return lines


def hardware(cells: pd.DataFrame) -> str:
    """Empty unless every cell recorded it."""
    if cells.empty or cells.cpu_seconds.isna().any():
        return ""
    halved = int(cells.bfloat16.sum())
    share = {0: "none", len(cells): "all"}.get(halved, f"{halved:,}")
    return f" CPU time: {duration(cells.cpu_seconds.sum())}. Cells that used bfloat16: {share}."


def failures(benchmark: Benchmark) -> list[str]:
    failed = benchmark.failed[[*IDENTITY, "error"]].itertuples(index=False)
    return [f"{cell_name(*identity)}: {error}" for *identity, error in failed]


def failure_text(benchmark: Benchmark) -> str:
    lines = failures(benchmark)
    head = (
        f"Error: {len(lines):,} of {len(benchmark.results):,} cells failed. bench.json has each "
        "one's traceback, and the same command tries only those again."
    )
    return "\n- ".join([head, *lines[:_FAILURES_SHOWN]])


def dry_run_text(cells: pd.DataFrame, workers: int | None) -> str:
    times = [
        "finished" if finished else duration(seconds)
        for finished, seconds in zip(cells.finished, cells.seconds, strict=True)
    ]
    listed = cells[IDENTITY].assign(vmr=cells.vmr.map("{:g}".format), time=times)
    left = cells.seconds[~cells.finished]
    text = f"{listed.to_string(index=False)}\n{len(cells):,} cells, {len(left):,} still to run."
    if left.empty:
        return text
    text += f" Estimated time: about {duration(left.sum())} on one worker"
    if workers is not None and workers > 1:
        text += f", or {duration(max(left.sum() / workers, left.max()))} on {workers}"
    basis = "finished cells" if cells.finished.any() else "a few steps of each net on this machine"
    return f"{text}.\nThat is rough: it rests on {basis}, and leaves out downloads and embedding."


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.1f} s"
