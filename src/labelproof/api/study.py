"""`labelproof.study`: does choosing what to label beat random picking, under noisy labels?"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.files import PathLike, write_json
from labelproof._util.options import option
from labelproof.api.job import (
    STUDY,
    Job,
    folder_job,
)
from labelproof.api.pool import as_vectors
from labelproof.experiments.jobs.grid import Grid
from labelproof.experiments.jobs.manifest import write_manifest
from labelproof.experiments.report.study.findings import findings
from labelproof.experiments.study import paper as protocol
from labelproof.experiments.study.choices import Choices
from labelproof.experiments.study.design import (
    Design,
    checked_budgets,
    checked_plans,
    checked_rates,
    checked_seeds,
)
from labelproof.experiments.study.result import Study, study_data, study_paper
from labelproof.experiments.study.setup import Subject
from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import UNLABELLED, Columns, Dataset
from labelproof.io.digest import digest
from labelproof.io.labels import with_classes
from labelproof.io.read import Source, read_dataset
from labelproof.io.tables.csv import write_csv
from labelproof.io.tables.dialect import Dialect

DEFAULT_SEEDS = 20


def study(
    data: Source | None = None,
    *,
    label: str | None = None,
    id: str | None = None,
    ignore: str | Sequence[str] | None = None,
    text: str | Sequence[str] | None = None,
    encoder: str | None = None,
    paper: bool = False,
    data_dir: PathLike | None = None,
    out: PathLike | None = None,
    strategies: str | Sequence[str] | None = None,
    rates: str | Sequence[float] | None = None,
    budget: int | None = None,
    batch: int | None = None,
    initial: int | None = None,
    positive: object = None,
    choices: Mapping[str, Any] | None = None,
    seeds: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Study:
    """Simulate labelling the labelled rows of `data`, or with `paper`, run the published protocol.

    The arguments are the flags of `labelproof study`. With `out`, the results are written there,
    and a repeated call reuses every finished trial. The result has `findings`, `tables`, `curves`
    and `summary`.
    """
    columns = Columns.of(label, id, ignore, text)
    dialect = Dialect(separator, decimal, header_row, sheet, encoding)
    chosen = Choices.parse(choices or {})
    if workers is not None and workers < 1:
        raise InputError(f"workers cannot be {workers}. Give 1 or more, or None for every core.")
    with folder_job(out, STUDY, [data]) as job, _cell_folder(job) as cells:
        if paper:
            _refuse_with_paper(
                {"DATA": data, "the names of columns": None if columns == Columns() else columns}
                | {option("encoder"): encoder, option("strategies"): strategies}
                | {option("rates"): rates, option("budget"): budget}
                | {option("batch"): batch, option("initial"): initial}
                | {option(part): value for part, value in asdict(dialect).items()}
            )
            seed_list = checked_seeds(protocol.SEEDS if seeds is None else seeds, seed)
            design = protocol.paper_design(seed_list, chosen)
            subjects = _paper_subjects(data_dir, positive)
        else:
            if data is None or data_dir is not None:
                raise InputError(
                    f"Give DATA and {option('label')} to study your own data, or "
                    f"{option('paper', True)} (with {option('data_dir')}, if you have its files) "
                    "for the published protocol."
                )
            plans, noise_rates = checked_plans(strategies), checked_rates(rates)
            seed_list = checked_seeds(DEFAULT_SEEDS if seeds is None else seeds, seed)
            rows = read_dataset(data, columns, labels="required", dialect=dialect)
            subject = _subject(rows, encoder, device)
            subject = replace(subject, positive=_positive(subject.data, positive))
            budgets = checked_budgets(subject.data, initial, batch, budget)
            design = Design(plans, noise_rates, budgets, seed_list, chosen)
            subjects = {Path(subject.data.name).stem or subject.data.name: subject}
        # One worker is this process: there is then nothing to start, and no data to copy.
        with Grid(cells, workers=0 if workers == 1 else workers, scheduler=scheduler) as grid:
            result = (study_paper if paper else study_data)(grid, subjects, design)
        result.summary.update(findings=findings(result.summary), notes=job.notes)
        if job.staging is not None:
            _save(result, job.staging, design, subjects)
    return result


@contextmanager
def _cell_folder(job: Job) -> Iterator[Path]:
    if job.out is not None:
        yield job.out / "cells"
        return
    with TemporaryDirectory(prefix="labelproof-") as scratch:
        yield Path(scratch)


def _refuse_with_paper(flags: Mapping[str, object]) -> None:
    if given := [flag for flag, value in flags.items() if value is not None]:
        raise InputError(
            f"{option('paper', True)} fixes the data and the design, so it cannot take "
            f"{', '.join(given)}. Leave that out, or leave out {option('paper', True)}."
        )


def _paper_subjects(folder: PathLike | None, positive: object) -> dict[str, Subject]:
    """The paper leaves only Breast Cancer's positive class open."""
    labels = protocol.POSITIVE | ({} if positive is None else {protocol.BREAST_CANCER: positive})
    return {
        name: Subject(data, fit_encoder, _positive(data, labels[name]))
        for name, data in protocol.paper_data(folder).items()
    }


def _subject(data: Dataset, encoder: str | None, device: str) -> Subject:
    """The labelled rows. Images and text are encoded once, and the rest on each seed's pool."""
    if unlabelled := np.count_nonzero(data.y == UNLABELLED):
        warn(f"{data.name}: the study leaves out the {unlabelled:,} unlabelled rows.")
        data = data.take(np.flatnonzero(data.y != UNLABELLED))
    data = with_classes(data, [data.classes[index] for index in np.unique(data.y)])
    if data.y_true is not None:
        warn(
            f"{data.name}: trials learn from y and are scored against y_true. "
            "Each noise rate is added to the mistakes that y already has."
        )
    vectors = as_vectors(data, encoder, device)  # Also gives the encoder's notes and errors, once.
    if data.kind == "images" or data.columns.text:
        data = replace(data, x=vectors, columns=Columns())
    return Subject(data, fit_encoder)


def _positive(data: Dataset, label: object) -> int:
    """The class that average precision is about: the one named, or else the rarer."""
    names = [str(name) for name in data.classes]
    if label is None:
        return int(len(names) == 2 and 2 * np.count_nonzero(data.y) <= len(data))
    if len(names) != 2 or str(label) not in names:
        raise InputError(
            f"{option('positive')} must name one of two classes, and {data.name} has "
            f"{quoted(names)}. Name one of two, or leave it out."
        )
    return names.index(str(label))


def _save(result: Study, folder: Path, design: Design, subjects: Mapping[str, Subject]) -> None:
    # Imported late, so that Matplotlib's memory does not add to the workers'.
    from labelproof.experiments.report.study.page import write_study_report

    write_csv(result.curves, folder / "curves.csv")
    write_json(folder / "study.json", result.summary)
    write_study_report(result, folder / "report.html")
    digests = {name: digest(subject.data) for name, subject in subjects.items()}
    write_manifest(folder, asdict(design), digests)
