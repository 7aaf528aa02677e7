"""`labelproof predict`."""

from pathlib import Path
from typing import Annotated

import typer

from labelproof.cli import options


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `train` wrote.")],
    data: options.Data,
    out: options.OutFile,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column p_CLASS for each class.")
    ] = False,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column to copy to the predictions. Repeatable."),
    ] = None,
    device: options.Device = "auto",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Label new rows, and say whether to accept, review or reject each."""
    from labelproof.api.predict import predict
    from labelproof.io.tables.dialect import Dialect

    dialect = Dialect(separator, decimal, header_row, sheet, encoding)
    counts = predict(
        run, data, out, device, probabilities=probabilities, keep=keep, dialect=dialect
    )
    typer.echo(
        f"Wrote {counts.total():,} predictions to {out}: {counts['accept']:,} to accept, "
        f"{counts['review']:,} to review, {counts['reject']:,} to reject."
    )
