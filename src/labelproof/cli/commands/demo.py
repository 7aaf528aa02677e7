"""`labelproof demo`."""

from pathlib import Path

import typer

from labelproof.cli import options


def command(out: options.OutFolder = Path("runs/demo")) -> None:
    """See it work, on handwritten digits with 30% wrong labels. Nothing is downloaded."""
    from labelproof.api.demo import SPOT_CHECKS, demo
    from labelproof.report.labels.words import label_lines, wrapped
    from labelproof.report.run.page import run_text

    first, run = demo(out)
    typer.echo(f"1. labelproof check\n{wrapped(label_lines(first.summary))}\n")
    typer.echo(f"2. labelproof review: the true labels answer {SPOT_CHECKS} spot checks\n")
    typer.echo(f"3. labelproof train --corrections\n{run_text(run, out)}")
