"""What the macros of parts.html take."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from labelproof.labels.findings import Findings
from labelproof.report.labels.figures import confusion, doubt_bars, mix_ups
from labelproof.report.labels.problems import Problem, label_problems
from labelproof.report.labels.words import Summary, label_sentences, labelled, noise_sentence

ANNOTATORS_SHOWN, CLASSES_SHOWN = 200, 20


def labels_view(
    findings: Findings, summary: Summary, others: Iterable[Problem] = ()
) -> dict[str, Any]:
    data, counts, table = findings.data, findings.joint_counts(), findings.annotators
    problems = [*others, *label_problems(findings, summary)]
    annotators = None
    if table is not None:
        busiest = table[table["votes"] > 0].nlargest(ANNOTATORS_SHOWN, "votes")
        annotators = busiest.to_dict("records")
    measured = [pair for pair in summary["labels"]["by_class"].items() if pair[1]["noise_interval"]]
    return {
        "name": Path(data.name).name or data.name,
        "summary": summary,
        "labelled": labelled(summary),
        "classes": len(data.classes),
        "problems": sorted(problems, key=lambda problem: problem.harm),
        "sentences": [noise_sentence(summary), *label_sentences(summary)],
        "by_class": sorted(measured, key=lambda pair: -pair[1]["noise_rate"])[:CLASSES_SHOWN],
        "confusion": confusion(counts, data.classes),
        "mix_ups": mix_ups(counts, data.classes),
        "bars": doubt_bars(findings.issues),
        "annotators": annotators,
    }
