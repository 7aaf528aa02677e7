"""`labelproof train`."""

from typing import Annotated

import typer
from typer import Option

from labelproof.cli import options

_MODEL, _DECISIONS = "The model (the defaults suit most data)", "Accept, review or reject"


def command(
    data: options.Data,
    out: options.OutFolder,
    label: options.Label = None,
    id: options.Id = None,
    ignore: options.Ignore = None,
    text: options.Text = None,
    test: Annotated[
        str | None, Option(metavar="DATA", help="Rows with labels that you trust, to audit on.")
    ] = None,
    near: options.Near = None,
    far: options.Far = None,
    corrections: options.Corrections = None,
    votes: options.Votes = None,
    group: options.Group = None,
    balance: Annotated[
        bool, Option("--balance", help="Count a rare class as much as a common one.")
    ] = False,
    learner: Annotated[
        str, Option(metavar="NAME", help="See `labelproof list`.", rich_help_panel=_MODEL)
    ] = "auto",
    net: Annotated[
        str | None, Option(metavar="NAME", help="See `labelproof list`.", rich_help_panel=_MODEL)
    ] = None,
    encoder: options.Encoder = None,
    vmr: Annotated[
        float | None,
        Option(
            metavar="WEIGHT",
            help="Virtual Margin Regularization. 0 turns it off. By default only auto has it.",
            rich_help_panel=_MODEL,
        ),
    ] = None,
    epochs: Annotated[int | None, Option(min=1, rich_help_panel=_MODEL)] = None,
    preset: Annotated[
        str | None,
        Option(metavar="NAME", help="A paper's full schedule, as cifar10.", rich_help_panel=_MODEL),
    ] = None,
    noise: Annotated[
        str | None,
        Option(metavar="KIND:RATE", help="Add label noise, as sym:0.2 or asym:0.4, to experiment."),
    ] = None,
    reject_rate: Annotated[
        float,
        Option(
            help="The share of ordinary inputs that may be rejected.", rich_help_panel=_DECISIONS
        ),
    ] = 0.05,
    max_error: Annotated[
        float,
        Option(help="The share of accepted inputs that may be wrong.", rich_help_panel=_DECISIONS),
    ] = 0.05,
    checked: Annotated[
        str | None,
        Option(
            metavar="DATA",
            help="Further rows, drawn like new inputs, whose labels are right. They teach, and "
            "set the threshold for accepting.",
            rich_help_panel=_DECISIONS,
        ),
    ] = None,
    trust_labels: Annotated[
        bool,
        Option(
            "--trust-labels",
            help="The labels are right, so held-out rows set that threshold.",
            rich_help_panel=_DECISIONS,
        ),
    ] = False,
    certify: Annotated[
        bool,
        Option(
            "--certify",
            help="Hold --max-error by a confidence bound. It needs hundreds of checked rows.",
            rich_help_panel=_DECISIONS,
        ),
    ] = False,
    rehearsal: Annotated[
        bool,
        Option(help="With no --near or --far, try stand-ins for them.", rich_help_panel=_DECISIONS),
    ] = True,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header_row: options.HeaderRow = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Train on labels that may be wrong, name the wrong ones, and audit the model."""
    from labelproof.api.train import train
    from labelproof.report.run.page import run_text

    run = train(
        data,
        out=out,
        label=label,
        id=id,
        ignore=ignore or (),
        text=text or (),
        test=test,
        near=near,
        far=far,
        corrections=corrections,
        votes=votes or None,
        group=group,
        balance=balance,
        learner=learner,
        net=net,
        encoder=encoder,
        vmr=vmr,
        noise=noise,
        epochs=epochs,
        preset=preset,
        reject_rate=reject_rate,
        max_error=max_error,
        certify=certify,
        checked=checked,
        trust_labels=trust_labels,
        rehearsal=rehearsal,
        seed=seed,
        device=device,
        separator=separator,
        decimal=decimal,
        header_row=header_row,
        sheet=sheet,
        encoding=encoding,
    )
    typer.echo(run_text(run, out))
