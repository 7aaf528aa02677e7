"""A check as a page, and as a few lines for the terminal."""

from pathlib import Path

from labelproof.labels.findings import Findings
from labelproof.report.labels.view import labels_view
from labelproof.report.labels.words import Summary, label_lines, next_step, terminal_text
from labelproof.report.page import write_page


def check_text(summary: Summary, out: Path) -> str:
    return terminal_text({"Next": next_step(summary, out), **label_lines(summary)}, out)


def write_check_page(findings: Findings, summary: Summary, path: Path) -> None:
    view = labels_view(findings, summary)
    write_page(path, "check/page.html", labels=view, has_inputs=findings.vectors is not None)
