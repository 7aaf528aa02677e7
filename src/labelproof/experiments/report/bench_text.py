"""What a benchmark says in sentences, on its page and in the terminal."""

from collections.abc import Iterator, Sequence

import pandas as pd

from labelproof.experiments.bench.claims import NOT_TESTED, Criterion, Finding
from labelproof.experiments.bench.results import Benchmark, by_setting, trial_names


def describe_check(check: Criterion) -> str:
    """The estimate and its interval, the limit, and the published value."""
    scale, form = (100, "+z.2f") if check.name.startswith("Change") else (1, ".2f")
    if (value := check.estimate.value) is None:
        return f"{check.name}: undefined."
    text = f"{check.name}: {scale * value:{form}}" + " points" * (scale == 100)
    if ends := check.estimate.interval:
        text += f" ({scale * ends[0]:{form}} to {scale * ends[1]:{form}})"
    text += f", and must be {check.side} {scale * check.limit:{form}}." if check.side else "."
    return f"{text} Published: {check.published}." if check.published else text


def summary_lines(benchmark: Benchmark, findings: Sequence[Finding]) -> Iterator[str]:
    done, total = len(benchmark.finished), len(benchmark.results)
    reused = sum(outcome.reused for outcome in benchmark.outcomes)
    yield f"{done:,} of {total:,} cells finished, {reused:,} of them in an earlier run."
    yield from (f"Not run yet: {line}." for line in missing(benchmark))
    for one in findings:
        deciding = (check for check in one.deciding if check.verdict == one.verdict)
        why = one.reason if one.verdict == NOT_TESTED else " ".join(map(describe_check, deciding))
        yield f"- {one.claim} ({one.scope}): {one.verdict}. {why}"


def missing(benchmark: Benchmark) -> Iterator[str]:
    """A line for each seed that has not begun, and for each unfinished setting of the others."""
    for seed, trials in benchmark.missing.groupby("seed", sort=False):
        if len(trials) == (benchmark.results.seed == seed).sum():
            yield f"all of seed {seed}"
            continue
        for setting, rows in by_setting(trials):
            yield f"seed {seed} of {', '.join(benchmark.methods(rows))} on {setting}"


def failures(benchmark: Benchmark) -> list[str]:
    return list(map("{}: {}".format, trial_names(benchmark.failed), benchmark.failed.error))


def failure_text(benchmark: Benchmark) -> str:
    head = (
        f"Error: {len(benchmark.failed):,} of {len(benchmark.results):,} cells failed. bench.json "
        "has each one's traceback, and the same command tries only those again."
    )
    return "\n- ".join([head, *failures(benchmark)[:10]])


def dry_run_text(trials: pd.DataFrame, workers: int | None) -> str:
    times = trials.seconds.map(duration).mask(trials.finished, "finished")
    listed = trials.drop(columns=["finished", "seconds"]).assign(time=times).to_string(index=False)
    left = trials.seconds[~trials.finished]
    text = f"{listed}\n{len(trials):,} cells, {len(left):,} still to run."
    if left.empty:
        return text
    text += f" Estimated time: about {duration(left.sum())} on one worker"
    if workers is not None and workers > 1:
        text += f", or {duration(max(left.sum() / workers, left.max()))} on {workers}"
    return f"{text}.\nThat is rough, and leaves out downloads and embedding."


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.1f} s"
