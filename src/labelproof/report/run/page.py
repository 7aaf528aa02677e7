"""A training run as a page, and as a few lines for the terminal."""

from pathlib import Path

from labelproof.model.run import Run
from labelproof.report.audit.classes import class_rows
from labelproof.report.audit.page import audit_view
from labelproof.report.audit.page import findings as audit_findings
from labelproof.report.labels.view import labels_view
from labelproof.report.labels.words import label_lines, next_step, terminal_text
from labelproof.report.page import percent, write_page
from labelproof.report.run.problems import model_problems
from labelproof.report.run.words import (
    checked_sentence,
    decision_findings,
    error_sentence,
    leak_sentence,
    missed_sentence,
    promises,
    rehearsal_findings,
    unmeasured_sentence,
)

SMALL_GAIN = 0.1  # over guessing the largest class


def run_text(run: Run, out: Path) -> str:
    summary, audit = run.summary, run.audit.summary
    missed = missed_sentence(summary)
    step = next_step(summary, out, unmeasured_sentence(run.model.thresholds))
    lines = label_lines(summary)
    lines["Accuracy"] = f"{percent(audit['accuracy'])} on {audit['data']['test']['labelled']:,} "
    lines["Accuracy"] += (
        "held-out rows" + ", whose labels are noisy too" * audit["noisy_labels"]
        if summary["test_leak"] is None
        else "test rows"
    )
    if checked := checked_sentence(summary, audit):
        lines["Accuracy"] = checked
    if leak := leak_sentence(summary):
        lines["Leak"] = leak
    if not checked and (classes := _classes_line(run)):
        lines["Classes"] = classes
    for kind in ("near", "far"):
        energy, novelty = (audit["scores"][name][kind]["auroc"] for name in ("energy", "novelty"))
        if energy is not None:
            lines[f"{kind.title()} OOD"] = f"AUROC {novelty:.3f} by novelty, {energy:.3f} by Energy"
    energy, novelty = (audit["scores"][k]["wrong_vs_far_auroc"] for k in ("energy", "novelty"))
    if energy is not None:
        lines["Mistakes"] = (
            f"told apart from far OOD with AUROC {novelty:.3f} by novelty, {energy:.3f} by Energy "
            "(1 is no collapse)"
        )
    if audit["data"]["sets"]:
        lines["Verdict"] = run.audit.verdict
    if rehearsed := rehearsal_findings(summary):
        lines["Rehearsal"] = rehearsed[0]
    decided = summary["decisions"]["test"].items()
    lines["Decisions"] = ", ".join(f"{name} {percent(one['share'])}" for name, one in decided)
    if not missed and run.model.thresholds.doubt is not None:
        lines["Decisions"] += f". {error_sentence(summary)}"
    return terminal_text({"Warning": missed, "Next": step, **lines}, out)


def _classes_line(run: Run) -> str | None:
    """Only where accuracy alone would mislead."""
    audit = run.audit.summary
    rows = [one for one in class_rows(audit) if one["rows"]]
    if len(rows) < 2 or not (
        rows[0]["poor"] or audit["majority_accuracy"] > audit["accuracy"] - SMALL_GAIN
    ):
        return None
    return (
        f"balanced accuracy {percent(audit['balanced_accuracy'])}; recall "
        f"{percent(rows[0]['recall'], 0)} for {rows[0]['name']!r}; guessing the largest class "
        f"gets {percent(audit['majority_accuracy'])}"
    )


def write_run_page(run: Run, path: Path) -> None:
    audit = run.audit.summary
    asked = bool(audit["data"]["sets"])
    sentences = audit_findings(audit)
    sentences = sentences if asked else sentences[:-1]
    if checked := checked_sentence(run.summary, audit):
        rest = "The figures below are against the noisy labels, which a good model disagrees with."
        sentences = [f"Accuracy is {checked}", rest, *sentences]
    write_page(
        path,
        "run/page.html",
        run=run.summary,
        measured=run.model.thresholds.measured,
        training=run.model.record,
        labels=labels_view(run.findings, run.summary, model_problems(run)),
        findings=sentences,
        checked=checked and run.summary["checked_accuracy"],
        rehearsal=rehearsal_findings(run.summary),
        promises=[*decision_findings(run.summary), *promises(run.summary, run.model.thresholds)],
        view=audit_view(run.audit, figures=["densities", "reliability"] * asked),
    )
