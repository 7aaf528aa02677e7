"""A study's answers in plain words, from its summary alone."""

from collections.abc import Iterable, Iterator
from typing import Any

from labelproof._util.options import option
from labelproof.active.opinions import RECHECK_SHARE
from labelproof.experiments.study.analysis import Record, verdict
from labelproof.experiments.study.design import BASELINE
from labelproof.experiments.study.paper import MAGIC, TITLES
from labelproof.experiments.study.simulation import DIFFICULTY, NONE, RCN

Summary = dict[str, Any]

NOISES = {NONE: "no added noise", RCN: "random noise", DIFFICULTY: "difficulty-dependent noise"}


def findings(summary: Summary) -> list[str]:
    return list(_paper_findings(summary) if "published" in summary else _own_findings(summary))


def _own_findings(summary: Summary) -> Iterator[str]:
    (advice,), design = summary["recommendation"], summary["design"]
    yield _recommendation(summary["overall"], advice)
    if (best := advice["strategy"]) != BASELINE:
        yield _savings(summary, best)
        if crossings := where(summary["crossings"], strategy=best):
            ends = (f"{NOISES[one['noise']]}, {crossing(one, design)}" for one in crossings)
            yield f"At what rate does its gain end? Under {'. Under '.join(ends)}."
    for plan in design["plans"]:
        records = where(summary["comparisons"], strategy=plan)
        if best == BASELINE and (wins := significant(records, 1)):
            yield f"{plan} does beat random picking with {_conditions(wins)}."
        if losses := significant(records, -1):
            yield f"Avoid {plan} with {_conditions(losses)}: it is worse than random."
    worth = {1: "worth more than", 0: "not significantly different from", -1: "worth less than"}
    for one in where(summary["second_opinions"], noise=None):
        yield (
            f"Second opinions ({one['strategy']}) are {worth[verdict(one)]} new rows, averaged "
            f"over the conditions: {_evidence(one)}."
        )
    if hurt := significant(summary["h4"], -1):
        yield (
            f"Wrong labels on hard rows hurt {hurt[0]['strategy']} more than as many wrong labels "
            f"anywhere, at noise of {rates_of(hurt)}."
        )
    yield (
        f"How sure: the intervals cover {len(design['seeds'])} random splits of this data, with a "
        "linear model and simulated mistakes. Another model, or annotators who err in another way, "
        "may rank the strategies differently."
    )


def _recommendation(ranked: list[Record], advice: Record) -> str:
    if not ranked:
        return f"Only random picking was run, so there is no winner. Add {option('strategies')}."
    if (plan := advice["strategy"]) == BASELINE:
        return (
            "No strategy significantly beats random picking over all the conditions, so there is "
            f"no winner. The nearest is {ranked[0]['strategy']}, at {_evidence(ranked[0])}."
        )
    (best,), level = where(ranked, strategy=plan), ", ".join(advice["level_with"])
    name, _, policy = plan.partition("+")
    repeat = {
        "recheck": f", and spend up to {RECHECK_SHARE:.0%} of each batch on the rows that "
        f"{option('second_opinions', True)} scores above 0",
        "vote": ", and ask about each row until two opinions agree",
    }
    return (
        f"Use {plan}. Averaged over the budgets and noise conditions, its balanced accuracy "
        f"against random picking is {_evidence(best)}."
        + (f" It is not significantly ahead of {level}." if level else "")
        + f" Pick the next rows with {option('strategy', name)}{repeat.get(policy, '')}."
    )


def _savings(summary: Summary, plan: str) -> str:
    first, *_, budget = summary["design"]["budgets"]
    text = f"How many labels does it take to match {budget:,} random ones?"
    for noise, rate in extreme_noises(summary["design"]):
        (record,) = where(summary["comparisons"], strategy=plan, noise=noise, rate=rate)
        needed = record["labels_needed"]
        saved = budget - round(needed["labels"] or budget)
        answer = f"{plan} needs {labels(needed, budget)}, which saves {saved or 'none'}"
        if needed["target"] <= needed["start"]:
            answer = (
                f"the first {first:,} right labels already do: buying the rest at random takes "
                f"balanced accuracy from {needed['start']:.1%} to {needed['target']:.1%}"
            )
        text += f" With {condition(noise, rate)}, {answer}."
    return text


def _paper_findings(summary: Summary) -> Iterator[str]:
    def answer(records: list[Record]) -> str:
        found = {"yes": significant(records, -1), "the opposite": significant(records, 1)}
        parts = [f"{word}, at {rates_of(rows)}" for word, rows in found.items() if rows]
        return f"{TITLES[records[0]['data']]}: {'; '.join(parts) or 'not significantly'}."

    answers = {1: "yes", 0: "undecided", -1: "no, it loses"}
    yield "H1. Does margin sampling beat random picking on clean labels? " + " ".join(
        f"{TITLES[one['data']]}: {answers[verdict(one)]}, {points(one['mean'])} points "
        f"(published {points(summary['published']['h1'][one['data']])})."
        for one in summary["h1"]
    )
    h2, h4 = (" ".join(answer(where(summary[h], data=n)) for n in TITLES) for h in ("h2", "h4"))
    yield f"H2. Does difficulty-dependent noise cut that gain more than random noise? {h2}"
    yield "H3. At what rate does the gain end? " + " ".join(
        f"{TITLES[one['data']]}, {NOISES[one['noise']]}: {crossing(one, summary['design'])}."
        for one in summary["h3"]
    )
    yield f"H4. Do wrong labels on hard rows hurt more than as many anywhere? {h4}"
    accuracy, precision, *_ = where(summary["final"], data=MAGIC, noise=NONE)
    yield (
        "On clean MAGIC at 120 labels, margin sampling changes balanced accuracy by "
        f"{with_interval(accuracy)} points, and average precision by {with_interval(precision)}."
    )


def where(records: Iterable[Record], **wanted: Any) -> list[Record]:
    return [one for one in records if wanted.items() <= one.items()]


def significant(records: list[Record], sign: int) -> list[Record]:
    return [record for record in records if verdict(record) == sign]


def extreme_noises(design: Record) -> list[tuple[str, float]]:
    """Clean labels, and the highest rate of difficulty-dependent noise."""
    return [(NONE, 0), *((DIFFICULTY, rate) for rate in design["rates"][-1:])]


def points(value: float) -> str:
    return f"{100 * value:+z.2f}".replace("-", "−")


def with_interval(record: Record) -> str:
    return f"{points(record['mean'])} ({points(record['low'])} to {points(record['high'])})"


def p_value(record: Record) -> str:
    return "p < 0.001" if record["p_holm"] < 0.001 else f"p = {record['p_holm']:.3f}"


def _evidence(record: Record) -> str:
    mean, low, high = (points(record[key]) for key in ("mean", "low", "high"))
    return f"{mean} points (95% interval {low} to {high}, {p_value(record)})"


def rates_of(records: Iterable[Record]) -> str:
    return ", ".join(f"{100 * record['rate']:.3g}%" for record in records)


def condition(noise: str, rate: float) -> str:
    return f"{100 * rate:.3g}% {NOISES[noise]}" if rate else NOISES[NONE]


def _conditions(records: list[Record]) -> str:
    return ", or ".join(condition(one["noise"], one["rate"]) for one in records)


def crossing(record: Record, design: Record) -> str:
    """The rate at which a gain ends, with its interval."""
    return _censored(record, "rate", ".0%", f"above {100 * design['rates'][-1]:.3g}%")


def labels(needed: Record, budget: int) -> str:
    return _censored(needed, "labels", ",.0f", f"over {budget:,}")


def _censored(record: Record, name: str, form: str, beyond: str) -> str:
    values = record[name], record["low"], record["high"]
    value, low, high = (beyond if one is None else format(one, form) for one in values)
    return value if low == high else f"{value} ({low} to {high})"
