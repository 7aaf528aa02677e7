"""`labelproof compare`: several audits of the same rows, side by side."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from labelproof._util.errors import InputError
from labelproof._util.files import PathLike, write_json
from labelproof.api.audit import audit
from labelproof.api.job import (
    COMPARISON,
    checked_seed,
    folder_job,
)
from labelproof.auditing.compare.comparison import Comparison, compare_audits
from labelproof.auditing.compare.pairing import paired
from labelproof.auditing.result import SUMMARY_FILE, Audit
from labelproof.auditing.scoring import chosen_names
from labelproof.io.sources import named_sources
from labelproof.io.tables.csv import write_csv
from labelproof.io.tables.dialect import Dialect


def compare(
    *audits: Any,
    out: PathLike | None = None,
    score: str | None = None,
    same_rows: bool = False,
    seed: int = 0,
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Comparison:
    """Compare classifiers that were audited on the same rows. The first is the baseline.

    Args:
        audits: Two or more, given one by one, as a list, or as a mapping from names. Each is an
            `Audit`, what `train` returned, the folder of an audit or a run, or the saved outputs
            on the test rows in any form that `audit` takes.
        out: A folder to write compare.json, models.csv, differences.csv and report.html in.
        score: The score to judge OOD detection by. By default, the primary one.
        same_rows: Vouch that the rows are the same although the OOD sets' names or the inputs
            differ, as when one model read images and another their embeddings.
        seed: For the bootstrap.
        separator, decimal, header_row, sheet, encoding: How every table of saved outputs is
            written, where the reader should not guess.

    Returns:
        A `Comparison`, with `summary` (compare.json) and the tables `models`, `differences`,
        `rankings`, `correlations` and `shared_errors`.
    """
    alone = len(audits) == 1 and isinstance(audits[0], Mapping | list | tuple)
    given = _named(audits[0] if alone else audits)
    if len(given) < 2:
        raise InputError("A comparison needs at least two audits or runs. Name another.")
    score = None if score is None else chosen_names([score])[0]
    dialect = Dialect(separator, decimal, header_row, sheet, encoding)
    with folder_job(out, COMPARISON, [given]) as job:
        aligned = paired({name: _as_audit(one, dialect) for name, one in given.items()}, same_rows)
        result = compare_audits(aligned, score, checked_seed(seed))
        result.summary["notes"] = job.notes
        if job.staging is not None:
            _write(result, job.staging)
    return result


def _named(given: Any) -> dict[str, Any]:
    """Folders are named after themselves, or after their whole paths where those names clash."""
    if isinstance(given, Mapping):
        return {str(name): one for name, one in given.items()}
    entries: list[tuple[str, Any]] = [
        next(iter(named_sources([one]).items()))
        if isinstance(one, str | os.PathLike)
        else (f"model{position}", one)
        for position, one in enumerate(given, 1)
    ]
    counts = Counter(name for name, _ in entries)
    named: dict[str, Any] = {}
    for position, (name, one) in enumerate(entries, 1):
        clashing = [
            Path(other).absolute() for key, other in entries if key == name and counts[name] > 1
        ]
        if len(set(clashing)) > 1:
            name = str(Path(one).absolute().relative_to(os.path.commonpath(clashing)))
        named[f"{name} ({position})" if name in named else name] = one
    return named


def _as_audit(given: Any, dialect: Dialect) -> Audit:
    if isinstance(result := getattr(given, "audit", given), Audit):
        return result
    if not isinstance(given, str | os.PathLike):
        return audit(given, **asdict(dialect))
    path = Path(given).expanduser()
    if path.name == SUMMARY_FILE:
        return Audit.load(path.parent)
    return audit(given, **asdict(dialect)) if path.is_file() else Audit.load(path)


def _write(result: Comparison, folder: Path) -> None:
    from labelproof.report.compare.page import write_compare_page

    write_json(folder / "compare.json", result.summary)
    write_csv(result.models.reset_index(), folder / "models.csv")
    write_csv(result.differences, folder / "differences.csv")
    write_compare_page(result, folder / "report.html")
