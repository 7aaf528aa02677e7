"""`labelproof bench`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from labelproof._util.errors import InputError
from labelproof.cli import options


def command(
    grid: Annotated[
        str,
        Argument(
            metavar="GRID",
            help="A .toml file, or a ready grid: cpu, pixels, pixels-full or published.",
            show_default=False,
        ),
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder to write to, or to continue in.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the cells and estimate their time. Run none.")
    ] = False,
    seeds: Annotated[
        int | None, Option(metavar="N", min=1, help="Use only the grid's first N seeds.")
    ] = None,
    all_figures: Annotated[
        bool, Option("--all-figures", help="Draw before and after VMR for every setting.")
    ] = False,
    report_only: Annotated[
        bool, Option("--report-only", help="Report on the finished cells. Run none.")
    ] = False,
    redo_stale: Annotated[
        bool,
        Option(
            "--redo-stale",
            help="Train again the cells whose code has changed since, and VMR pairs whose cells "
            "differ in precision or device.",
        ),
    ] = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: options.Device = "auto",
) -> None:
    """Train and audit a grid of learners, noise settings and seeds, for a paper's tables."""
    if out is None and not dry_run:
        raise InputError("Name a folder for the results with --out, or pass --dry-run.")
    from labelproof.api import bench as api
    from labelproof.experiments.bench.gridfile import find_grid
    from labelproof.experiments.report.bench import words

    if dry_run or out is None:
        cells = api.dry_run(grid, out=out, seeds=seeds, device=device)
        typer.echo(f"Grid: {find_grid(grid)}\n{words.dry_run_text(cells, workers)}")
        return
    benchmark, findings = api.bench(
        grid,
        out=out,
        seeds=seeds,
        workers=workers,
        scheduler=scheduler,
        device=device,
        all_figures=all_figures,
        report_only=report_only,
        redo_stale=redo_stale,
    )
    typer.echo("\n".join(words.closing_lines(benchmark, findings)))
    typer.echo(f"Report: {out / 'report.html'}")
    if len(benchmark.failed):
        typer.echo(words.failure_text(benchmark), err=True)
        raise typer.Exit(1)
