"""`labelproof embed`."""

from typing import Annotated

import typer

from labelproof.cli import options


def command(
    data: options.Data,
    encoder: Annotated[
        str,
        typer.Option(
            metavar="NAME[@SIZE]",
            help="dinov2-small, resnet-50, all-MiniLM-L6-v2, or a transformers id or folder.",
        ),
    ],
    out: options.OutFile,
    label: options.Label = None,
    id: options.Id = None,
    ignore: options.Ignore = None,
    text: options.Text = None,
    device: options.Device = "auto",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Turn images or text into vectors, in an .npz file that every command reads."""
    from labelproof.api.embed import embed
    from labelproof.io.dataset import Columns
    from labelproof.io.tables.dialect import Dialect

    columns = Columns.of(label, id, ignore, text)
    dialect = Dialect(separator, decimal, header_row, sheet, encoding)
    embedded = embed(data, columns, encoder=encoder, out=out, device=device, dialect=dialect)
    typer.echo(f"Wrote {len(embedded):,} vectors to {out}")
