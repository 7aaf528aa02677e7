"""The tables of the study's page, as text."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from labelproof.experiments.report.study import words
from labelproof.experiments.report.study.findings import Summary
from labelproof.experiments.report.study.words import (
    METRIC_NAMES,
    NOISE_NAMES,
    points,
    title,
    where,
)
from labelproof.experiments.study.curves import DIFFICULTY, NONE
from labelproof.experiments.study.hypotheses import Record, verdict


class Entry(NamedTuple):
    """A value, what stands under it in small type, and whether it is significant."""

    text: str
    detail: str = ""
    strong: bool = False


class Table(NamedTuple):
    head: list[str]
    rows: list[list[Entry]]


def difference(record: Record) -> Entry:
    if "p_holm" not in record:
        return Entry(points(record["mean"]), words.interval(record))
    detail = f"{words.interval(record)}\n{words.p_value(record['p_holm'])}"
    return Entry(points(record["mean"]), detail, verdict(record) != 0)


def pivot(
    records: Iterable[Record],
    corner: str,
    row: Callable[[Record], str],
    column: Callable[[Record], str],
    entry: Callable[[Record], Entry] = difference,
) -> Table:
    cells = {(row(record), column(record)): entry(record) for record in records}
    rows, columns = (list(dict.fromkeys(key[axis] for key in cells)) for axis in (0, 1))
    body = [[Entry(r), *(cells.get((r, c), Entry("")) for c in columns)] for r in rows]
    return Table([corner, *columns], body)


def tables(summary: Summary) -> dict[str, Table]:
    """Those that every study has. One with no rows is left off the page."""
    budget, highest = summary["design"]["budgets"][-1], max(summary["design"]["rates"], default=0)
    across = _data if "published" in summary else _strategy
    overall = [
        record | {"noise": None}
        for plan in summary["design"]["plans"]
        for record in where(summary["overall"], strategy=plan)
    ]

    def needed(record: Record) -> Entry:
        return split_interval(words.labels_needed(record["labels_needed"], budget))

    def ending(record: Record) -> Entry:
        return split_interval(words.crossing(record, highest))

    def exposure(record: Record) -> Entry:
        return Entry(f"{record['exposure']:.1%}")

    hardest = where(summary["final"], noise=DIFFICULTY, rate=highest)
    return {
        "advantage": pivot(overall + summary["comparisons"], "Noise", _condition, across),
        "needed": pivot(summary["comparisons"], "Noise", _condition, across, needed),
        "crossings": pivot(summary["crossings"], "Noise", _kind, across, ending),
        "second_opinions": pivot(summary["second_opinions"], "Noise", _condition, _strategy),
        "h1": pivot(summary["h1"], "Noise", lambda _: "None added", _data),
        "h2": pivot(summary["h2"], "Rate", _rate, _data),
        "h4": pivot(summary["h4"], "Rate", _rate, _data),
        "exposure": pivot(summary["h4"], "Rate", _rate, _data, exposure),
        "final": pivot(where(summary["final"], noise=NONE), "Metric", _metric, across),
        "final_noisy": pivot(hardest, "Metric", _metric, across),
        "extended": pivot(summary.get("extended", []), "Metric", _metric, _data),
    }


def split_interval(text: str) -> Entry:
    value, _, interval = text.partition(" (")
    return Entry(value, interval.rstrip(")"))


def _condition(record: Record) -> str:
    if record["noise"] is None:
        return "All conditions"
    if record["noise"] == NONE:
        return "None added"
    return words.condition(record["noise"], record["rate"]).removesuffix(" noise")


def _data(record: Record) -> str:
    return title(record["data"])


def _strategy(record: Record) -> str:
    return record["strategy"]


def _kind(record: Record) -> str:
    return NOISE_NAMES[record["noise"]].capitalize()


def _rate(record: Record) -> str:
    return words.share(record["rate"])


def _metric(record: Record) -> str:
    return METRIC_NAMES[record["metric"]]
