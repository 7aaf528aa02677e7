"""`labelproof predict`."""

from pathlib import Path
from typing import Annotated

import typer

from labelproof.cli import options


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `train` wrote.")],
    data: options.Data,
    out: options.OutFile,
    device: options.Device = "auto",
) -> None:
    """Label new rows, and say whether to accept, review or reject each."""
    from labelproof.api.predict import predict

    counts = predict(run, data, out, device)
    typer.echo(
        f"Wrote {counts.total():,} predictions to {out}: {counts['accept']:,} to accept, "
        f"{counts['review']:,} to review, {counts['reject']:,} to reject."
    )
