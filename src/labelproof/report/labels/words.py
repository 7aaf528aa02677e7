"""What was found of the labels, as sentences that say what each figure rests on."""

import shlex
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from labelproof._util.errors import quoted
from labelproof.labels.issues import NARROW
from labelproof.report.page import percent

Summary = Mapping[str, Any]


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def labelled(summary: Summary) -> int:
    labels = summary["labels"]
    return max(0, labels["rows"] - labels["unlabelled"] - labels["dropped"])


def noise_sentence(summary: Summary) -> str:
    labels = summary["labels"]
    what, source = ("majorities", "votes") if summary["votes"] else ("labels", "labels")
    if labels["noise_rate"] is None:
        return (
            f"The noise rate is not measured. The {source} alone show "
            f"{percent(labels['visible_rate'])} of the {what} to be wrong, but errors that follow "
            "a pattern do not show." + weakness(summary)
        )
    low, high = map(percent, labels["noise_interval"])
    return (
        f"About {percent(labels['noise_rate'])} of the {what} are "
        f"{'still ' * bool(labels['changed'])}wrong (95% interval {low} to {high}), measured on "
        f"{counted(labels['spot_checks'], 'spot check')}."
    )


def weakness(summary: Summary) -> str:
    labels = summary["labels"]
    if not labels["weak_scores"] or not labels["suspects"]:
        return ""
    return (
        f" Here it may also be far too high: held-out models match only "
        f"{percent(labels['agreement'], 0)} of the labels, and where the inputs say little, a hard "
        "row passes for a wrong label."
    )


def how_to_measure(summary: Summary) -> str | None:
    labels = summary["labels"]
    if not (wanted := labels["spot_checks_wanted"]):
        return None
    if labels["noise_rate"] is None:
        return f"Check {counted(wanted, 'random row')} to measure the noise rate."
    return (
        f"About {counted(wanted, 'more spot check')} would narrow the noise rate to within "
        f"{50 * NARROW:.0f} points."
    )


def next_step(summary: Summary, out: Path, purpose: str | None = None) -> str | None:
    """The most useful thing to do, with its command."""
    labels, folder = summary["labels"], shlex.quote(str(out))
    steps = [purpose or how_to_measure(summary)]
    if labels["suspects"]:
        steps.append(f"{counted(labels['suspects'], 'suspect is', 'suspects are')} worth checking.")
    if not any(steps):
        return None
    menu = " and choose Spot checks" * bool(steps[0])
    review, again = f"`labelproof review {folder}`{menu}", f"`--corrections {folder}`"
    return " ".join(filter(None, [*steps, f"Run {review}, then run this again with {again}."]))


def label_sentences(summary: Summary) -> list[str]:
    """What the answers, the votes and any true labels add."""
    labels, sentences = summary["labels"], []
    if labels["corrected"] or labels["dropped"]:
        sentences.append(
            f"You have checked {counted(labels['corrected'], 'row')} and changed "
            f"{counted(labels['changed'], 'label')}"
            + f", and dropped {counted(labels['dropped'], 'row')}" * bool(labels["dropped"])
            + "."
        )
    if (added := summary.get("added_noise")) and added["kind"] != "none":
        sentences.append(
            f"For this experiment, the noise {added['spec']} ({added['convention']}) changed "
            f"{percent(added['realised_rate'])} of the labels."
        )
    if (truth := labels["against_true_labels"]) and truth["f1"]:
        sentences.append(
            f"By the true labels, which were used for nothing else, {percent(truth['noise_rate'])} "
            f"are wrong. The suspects include {percent(truth['recall'])} of those, and "
            f"{percent(truth['precision'])} of the suspects are really wrong."
        )
    return sentences


def label_lines(summary: Summary) -> dict[str, str]:
    """For the terminal."""
    labels, checks, votes = summary["labels"], summary["row_checks"], summary["votes"]
    lines = {"Labels": f"{labels['suspects']:,} of {labelled(summary):,} suspect"}
    if (truth := labels["against_true_labels"]) and truth["f1"] is not None:
        lines["Labels"] += f" (really wrong: {percent(truth['noise_rate'])}; F1 {truth['f1']:.3f})"
    lines["Noise"] = noise_sentence(summary)
    if votes:
        alpha = "" if votes["alpha"] is None else f"; Krippendorff's alpha {votes['alpha']:.2f}"
        lines["Votes"] = (
            f"{votes['votes']:,} from {counted(votes['annotators'], 'annotator')}{alpha}; the "
            f"consensus overturns {counted(votes['overturned'], 'majority', 'majorities')}"
        )
    found = []
    if checks["giveaway_columns"]:
        found.append(f"the column {quoted(checks['giveaway_columns'])} gives the label away")
    for name, where in checks["confounding_columns"].items():
        found.append(f"the column {name!r} predicts the wrong labels" + f", {where}" * bool(where))
    if checks["copies"]:
        clash = f" ({checks['clashing_copies']:,} rows in sets whose labels disagree)"
        copies = counted(checks["copies"], "copy or near-copy", "copies or near-copies")
        found.append(copies + clash * bool(checks["clashing_copies"]))
    if checks["outliers"]:
        found.append(counted(checks["outliers"], "outlier"))
    return lines | ({"Rows": "; ".join(found)} if found else {})


def wrapped(lines: Mapping[str, str | None]) -> str:
    """Each text beside its name. Flags and paths stay whole."""
    wrapper = textwrap.TextWrapper(89, break_long_words=False, break_on_hyphens=False)
    texts = {name: wrapper.wrap(text) for name, text in lines.items() if text}
    return "\n".join(f"{name:11}" + f"\n{'':11}".join(parts) for name, parts in texts.items())


def terminal_text(lines: Mapping[str, str | None], out: Path) -> str:
    places = {
        "To check": out / "labels.csv",
        "Report": out / "report.html",
        "Review": f"labelproof review {shlex.quote(str(out))}",
    }
    return "\n".join([wrapped(lines), *(f"{name:11}{place}" for name, place in places.items())])
