"""The tables that set a run of the paper beside the published figures."""

from collections.abc import Iterable, Iterator

from labelproof.experiments.report.study import words
from labelproof.experiments.report.study.findings import Summary, significant
from labelproof.experiments.report.study.tables import Entry, Table, difference, split_interval
from labelproof.experiments.report.study.words import (
    METRIC_NAMES,
    NOISE_NAMES,
    points,
    title,
    where,
)
from labelproof.experiments.study.curves import DIFFICULTY, NONE, RCN
from labelproof.experiments.study.hypotheses import Record, verdict
from labelproof.experiments.study.paper import BREAST_CANCER, MAGIC

Claim = tuple[str, str, str, bool]
"""What it is about, the published result, ours, and whether they agree."""


def beside_published(summary: Summary) -> Table:
    verdicts = {True: Entry("Agrees"), False: Entry("Differs", strong=True)}
    claims = (*_h1(summary), *_h2(summary), _h3(summary), *_h4(summary), *_clean_magic(summary))
    rows = [[*map(Entry, claim[:3]), verdicts[claim[3]]] for claim in claims]
    return Table(["Result", "Published", "Ours", "Verdict"], rows)


def _figure(about: str, theirs: float, ours: Record) -> Claim:
    return about, points(theirs), words.with_interval(ours), ours["low"] <= theirs <= ours["high"]


def _h1(summary: Summary) -> Iterator[Claim]:
    for ours in summary["h1"]:
        yield _figure(f"H1, {title(ours['data'])}", summary["published"]["h1"][ours["data"]], ours)


def _h2(summary: Summary) -> Iterator[Claim]:
    cancer = summary["published"]["h2_breast_cancer"]
    for name in (about["data"] for about in summary["data"]):
        ours = where(summary["h2"], data=name)
        stated, rates = "not significant", []
        if name == BREAST_CANCER:
            rates = cancer["significant_rates"]
            reach = f"{words.share(rates[0])} to {words.share(rates[-1])}"
            stated = f"{_span(cancer['range'])}; significant at {reach}"
        decided = [record for record in ours if verdict(record)]
        found = f"{_span(record['mean'] for record in ours)}; "
        found += (
            f"significant at {words.rates_among(decided, ours)}" if decided else "not significant"
        )
        agrees = rates == [r["rate"] for r in decided] and not significant(ours, 1)
        yield f"H2, {title(name)}", stated, found, agrees


def _h3(summary: Summary) -> Claim:
    ended = "; ".join(
        f"{title(record['data'])} at {record['rate']:.0%} {NOISE_NAMES[record['noise']]}"
        for record in where(summary["h3"], censored=False)
    )
    return "H3, crossings up to 30%", "none", ended or "none", not ended


def _h4(summary: Summary) -> Iterator[Claim]:
    harmed = significant(summary["h4"], -1)
    places = "; ".join(
        f"{title(name)} at {words.rates_of(where(harmed, data=name))}"
        for name in dict.fromkeys(record["data"] for record in harmed)
    )
    yield "H4, significantly negative", "none", places or "none", not harmed
    for theirs in summary["published"]["h4_magic"]:
        (ours,) = where(summary["h4"], data=MAGIC, rate=theirs["rate"])
        yield _figure(f"H4, MAGIC at {words.share(theirs['rate'])}", theirs["mean"], ours)


def _clean_magic(summary: Summary) -> Iterator[Claim]:
    theirs = summary["published"]["clean_magic_at_120"]
    accuracy, precision, *rates = where(summary["final"], data=MAGIC, noise=NONE)
    for ours in accuracy, precision:
        about = f"Clean MAGIC, {METRIC_NAMES[ours['metric']].lower()}"
        yield _figure(about, theirs[ours["metric"]], ours)
    lowest, *_, highest = sorted(rates, key=lambda record: record["mean"])
    ends = zip((lowest, highest), theirs["tpr_range"], strict=True)
    agrees = all(ours["low"] <= end <= ours["high"] for ours, end in ends)
    found = _span(record["mean"] for record in rates)
    yield "Clean MAGIC, true-positive rates", _span(theirs["tpr_range"]), found, agrees


def sensitivity(summary: Summary) -> Table:
    """The main results again under each other choice."""
    runs: list[Summary] = [summary | {"choice": "As above"}, *summary["sensitivity"]]
    highest, rows = summary["design"]["rates"][-1], []
    for about in summary["data"]:
        name = about["data"]
        h1, h2 = ([where(run[h], data=name) for run in runs] for h in ("h1", "h2"))
        rows.append([Entry(f"{title(name)}: H1"), *(difference(found[0]) for found in h1)])
        rows.append([Entry(f"{title(name)}: H2"), *map(_h2_in_brief, h2)])
        for kind in RCN, DIFFICULTY:
            h3 = [where(run["h3"], data=name, noise=kind)[0] for run in runs]
            ends = (split_interval(words.crossing(record, highest)) for record in h3)
            rows.append([Entry(f"{title(name)}: H3, {NOISE_NAMES[kind]}"), *ends])
    return Table(["Result", *(run["choice"] for run in runs)], rows)


def _h2_in_brief(records: list[Record]) -> Entry:
    count = len(significant(records, -1))
    detail = f"significantly negative at {count} of {len(records)}"
    return Entry(_span(record["mean"] for record in records), detail, count > 0)


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return f"{points(ordered[0])} to {points(ordered[-1])}"
