"""The tables of the study's page, as text."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from labelproof.acquire.curves import DIFFICULTY, NONE, RCN
from labelproof.acquire.hypotheses import Record, verdict
from labelproof.acquire.paper import BREAST_CANCER, MAGIC
from labelproof.report import study_words as words
from labelproof.report.study_findings import Summary, by_rate, significant
from labelproof.report.study_words import METRIC_NAMES, NOISE_NAMES, points, title, where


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
    overall = [record | {"noise": None} for record in summary["overall"]]

    def needed(record: Record) -> Entry:
        return _split(words.labels_needed(record["labels_needed"], budget))

    def ending(record: Record) -> Entry:
        return _split(words.crossing(record, highest))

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


def beside_published(summary: Summary) -> Table:
    """Each published figure, ours, and whether the two agree."""
    published, rows = summary["published"], []

    def add(claim: str, theirs: str, ours: str, agrees: bool) -> None:
        agreement = Entry("Agrees") if agrees else Entry("Differs", strong=True)
        rows.append([Entry(claim), Entry(theirs), Entry(ours), agreement])

    def add_figure(claim: str, theirs: float, ours: Record) -> None:
        add(claim, points(theirs), words.with_interval(ours), ours["low"] <= theirs <= ours["high"])

    for record in summary["h1"]:
        add_figure(f"H1, {_data(record)}", published["h1"][record["data"]], record)
    for about in summary["data"]:
        ours = where(summary["h2"], data=about["data"])
        found = [record["rate"] for record in ours if verdict(record)]
        claim, text = f"H2, {_data(about)}", f"{_span(r['mean'] for r in ours)}; {by_rate(ours)}"
        if about["data"] == BREAST_CANCER:
            theirs = published["h2_breast_cancer"]
            stated = f"{_span(theirs['range'])}; yes, from 2.5% to 20%"
            add(claim, stated, text, found == theirs["significant_rates"])
        else:
            add(claim, "not significant", text, not found)
    ended = where(summary["h3"], censored=False)
    add("H3, crossings up to 30%", "none", _listed(ended, _crossing_place), not ended)
    harmed = significant(summary["h4"], -1)
    places = dict.fromkeys(record["data"] for record in harmed)
    text = "; ".join(f"{title(d)} at {words.rates_of(where(harmed, data=d))}" for d in places)
    add("H4, significantly negative", "none", text or "none", not harmed)
    for theirs in published["h4_magic"]:
        (ours,) = where(summary["h4"], data=MAGIC, rate=theirs["rate"])
        add_figure(f"H4, MAGIC at {_rate(theirs)}", theirs["mean"], ours)
    theirs = published["clean_magic_at_120"]
    first, second, *rates = where(summary["final"], data=MAGIC, noise=NONE)
    for record in first, second:
        add_figure(f"Clean MAGIC, {_metric(record).lower()}", theirs[record["metric"]], record)
    ends = sorted(rates, key=lambda record: record["mean"])[:: len(rates) - 1]
    agrees = all(r["low"] <= t <= r["high"] for r, t in zip(ends, theirs["tpr_range"], strict=True))
    spans = _span(theirs["tpr_range"]), _span(record["mean"] for record in rates)
    add("Clean MAGIC, true-positive rates", *spans, agrees)
    return Table(["Result", "Published", "Ours", ""], rows)


def sensitivity(summary: Summary) -> Table:
    """The main results again under each other choice."""
    runs = [summary | {"choice": "As above"}, *summary["sensitivity"]]
    highest, rows = summary["design"]["rates"][-1], []
    for about in summary["data"]:
        name = about["data"]
        h1, h2 = ([where(run[h], data=name) for run in runs] for h in ("h1", "h2"))
        rows.append([Entry(f"{title(name)}: H1"), *(difference(found[0]) for found in h1)])
        rows.append([Entry(f"{title(name)}: H2"), *map(_h2_in_brief, h2)])
        for kind in RCN, DIFFICULTY:
            h3 = [where(run["h3"], data=name, noise=kind)[0] for run in runs]
            ends = (_split(words.crossing(record, highest)) for record in h3)
            rows.append([Entry(f"{title(name)}: H3, {NOISE_NAMES[kind]}"), *ends])
    return Table(["Result", *(run["choice"] for run in runs)], rows)


def _h2_in_brief(records: list[Record]) -> Entry:
    count = len(significant(records, -1))
    detail = f"significantly negative at {count} of {len(records)}"
    return Entry(_span(record["mean"] for record in records), detail, count > 0)


def _split(text: str) -> Entry:
    value, _, interval = text.partition(" (")
    return Entry(value, interval.rstrip(")"))


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return f"{points(ordered[0])} to {points(ordered[-1])}"


def _listed(records: list[Record], describe: Callable[[Record], str]) -> str:
    return "; ".join(map(describe, records)) or "none"


def _crossing_place(record: Record) -> str:
    return f"{_data(record)} at {record['rate']:.0%} {NOISE_NAMES[record['noise']]}"


def _condition(record: Record) -> str:
    if record["noise"] is None:
        return "All conditions"
    return words.condition(record["noise"], record["rate"]).removesuffix(" noise").capitalize()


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
