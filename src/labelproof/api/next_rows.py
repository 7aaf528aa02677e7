"""`labelproof.next_rows`: the rows to label now."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.files import PathLike, output_file
from labelproof._util.options import option
from labelproof.active.picker import new_rows
from labelproof.active.round import DEFAULT_STRATEGY, strategies
from labelproof.active.votes import vote_values
from labelproof.api.intake import Corrections, annotated, read_rows
from labelproof.api.job import file_job
from labelproof.api.pool import encoded
from labelproof.io.dataset import UNLABELLED, Columns, Dataset
from labelproof.io.read import Source
from labelproof.io.tables.csv import write_csv
from labelproof.io.tables.dialect import Dialect
from labelproof.io.votes.read import VoteSources
from labelproof.labels.annotations import Annotations
from labelproof.labels.inputs import Inputs
from labelproof.labels.issues import find_issues
from labelproof.labels.judge import judge
from labelproof.labels.posterior import bayes
from labelproof.labels.sketch import sketch
from labelproof.review.reading import Reading
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import sha256
from labelproof.rows.rows import RowChecks, has_inputs

FIRST_STRATEGY = "coverage"


def next_rows(
    data: Source,
    n: int = 10,
    *,
    label: str | None = None,
    id: str | None = None,
    ignore: str | Sequence[str] | None = None,
    text: str | Sequence[str] | None = None,
    encoder: str | None = None,
    strategy: str | None = None,
    second_opinions: bool = False,
    seed: int = 0,
    out: PathLike | None = None,
    device: str = "auto",
    corrections: Corrections = None,
    votes: VoteSources = None,
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """The `n` unlabelled rows of `data` that are most worth labelling, best first.

    The columns are `row` (from 0), `id` if there is one, and `score`. With `second_opinions`, the
    rows are labelled ones that are worth asking about again. With `votes`, they are of both sorts:
    `kind` says "new" or "again", and `votes` how many a row has. The other arguments are the flags
    of `labelproof next`.
    """
    _check_request(n, seed, strategy, second_opinions)
    columns = Columns.of(label, id, ignore, text)
    dialect = Dialect(separator, decimal, header_row, sheet, encoding)
    if votes is not None and strategy is not None:
        raise InputError(
            f"With {option('votes')}, rows are picked by what a vote is worth, so "
            f"leave out {option('strategy')}."
        )
    # The answers to an earlier round are kept beside its file, which this round may replace.
    listed = corrections if isinstance(corrections, list | tuple) else [corrections]
    tables = [one for one in listed if isinstance(one, str | os.PathLike)]
    typed = [one for one in tables if not ReviewPaths.of(one).reviewable]
    with file_job(out, [data, votes, typed]) as job:
        pool, cast = read_rows(
            data, None, columns, dialect, votes, labels="optional", needs_features=votes is None
        )
        pool = pool if cast else _minus_one_as_blank(pool)
        flags = {"strategy": strategy, "second_opinions": second_opinions}
        reading = Reading(data, pool, dialect, votes=votes, encoder=encoder, **flags)
        place = ReviewPaths.of_picks(job.out) if job.out else None
        pool, annotations = annotated(pool, cast, corrections, reading, place)
        if cast is None and not second_opinions:
            table, x = _new(pool, annotations, n, strategy, encoder, device, seed)
        else:
            table, x = _judged(pool, annotations, n, second_opinions, encoder, device, seed)
        if place is not None and job.staging is not None:
            write_csv(table, job.staging)
            picks = pd.Index(pool.rows).get_indexer(table["row"])
            digest = sha256(job.staging)
            snapshot = reading.snapshot(
                place, pool, annotations, digest, vectors=sketch(x), picks=picks
            )
            with output_file(place.snapshot) as staging:
                snapshot.write(staging, place.path.parent)
    return table


def _new(
    pool: Dataset,
    annotations: Annotations,
    n: int,
    strategy: str | None,
    encoder: str | None,
    device: str,
    seed: int,
) -> tuple[pd.DataFrame, np.ndarray | None]:
    pool = replace(pool, y=annotations.labels)
    kept = np.flatnonzero(~annotations.dropped)
    pool = pool.take(kept) if annotations.dropped.any() else pool
    seen = [pool.classes[index] for index in np.unique(pool.y[pool.y != UNLABELLED])]
    _check_supply(pool, n, pool.y == UNLABELLED, "unlabelled")
    (x, table), y = encoded(pool, encoder, device), pool.y
    if annotations.corrected.any() and len(seen) > 1:  # answers may overturn other labels too
        inputs = Inputs(annotations.take(kept), len(pool.classes), x, table, seed=seed)
        before = judge(inputs).posterior
        after = find_issues(before, inputs.annotations, inputs.sketch).suggested
        y = np.where((y == UNLABELLED) | (after == before.argmax(axis=1)), y, after)
    rows, scores = new_rows(x, y, _usable(strategy, pool, seen), n, seed)
    picks = pool.take(rows).row_names().assign(score=scores.astype(float))
    # A dropped row has no vector of its own, and is never shown as similar to another.
    return picks, x[np.cumsum(~annotations.dropped) - 1] if annotations.dropped.any() else x


def _judged(
    pool: Dataset,
    annotations: Annotations,
    n: int,
    only_again: bool,
    encoder: str | None,
    device: str,
    seed: int,
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Single labels by how far another class leads, and votes by what one more is worth."""
    if len(np.unique(annotations.labels[annotations.labels != UNLABELLED])) < 2:
        raise InputError(
            f"{pool.name} needs labels of two classes before any can be doubted. Leave out "
            f"{option('second_opinions', True)} to get new rows."
        )
    offered = annotations.unreviewed if only_again else ~annotations.checked & ~annotations.dropped
    _check_supply(pool, n, offered, "labelled" if only_again else "unchecked")
    x, table = encoded(pool, encoder, device) if has_inputs(pool) else (None, False)
    checks = RowChecks.of(pool)
    parts = x, table, checks.copy_of, checks.groups
    judged = judge(inputs := Inputs(annotations, len(pool.classes), *parts, seed=seed))
    found = find_issues(judged.posterior, annotations, inputs.sketch, checks.first_copy)
    # The answers' evidence on each class, which counts in any other view of the row too.
    taught = (found.posterior + 1e-30) / (judged.posterior + 1e-30)
    if annotations.votes is None or judged.consensus is None:
        rows = found.order[offered[found.order]]
        probs, at = bayes(judged.class_probs(rows), taught[rows]), np.arange(len(rows))
        lead = probs[at, found.alternative[rows]] - probs[at, annotations.given[rows]]
        best = np.argsort(-lead, kind="stable")[:n]
        rows = rows[best]
        return pool.take(rows).row_names().assign(score=lead[best].astype(float)), x
    values = vote_values(bayes(judged.consensus.posterior, taught), judged.consensus.matrix)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(offered))
    rows = rows[np.argsort(-values[rows], kind="stable")[:n]]
    cast = np.bincount(annotations.votes.rows, minlength=len(pool))[rows]
    kind = np.where(cast > 0, "again", "new")
    return pool.take(rows).row_names().assign(score=values[rows], kind=kind, votes=cast), x


def _check_request(n: int, seed: int, strategy: str | None, second_opinions: bool) -> None:
    if not isinstance(n, int | np.integer) or n < 1 or seed < 0:
        raise InputError(f"Give a whole n from 1 and a seed from 0, not n={n!r} and seed={seed}.")
    if strategy is not None and (second_opinions or "+" in strategy):
        raise InputError(
            f"A strategy picks new rows, and {option('second_opinions', True)} picks labelled "
            f"ones. Run `next` once with {option('strategy', 'NAME')} and once with "
            f"{option('second_opinions', True)}."
        )
    strategies.find(DEFAULT_STRATEGY if strategy is None else strategy)


def _minus_one_as_blank(pool: Dataset) -> Dataset:
    """An integer array cannot hold a blank, so scikit-learn marks unlabelled rows with -1."""
    marks_blanks = pool.kind == "table" or (pool.y == UNLABELLED).any()
    if marks_blanks or pool.classes[0] != -1 or pool.classes == (-1, 1):
        return pool
    warn(f"{pool.name}: the label -1 is read as unlabelled, because no label is blank.")
    return replace(pool, y=np.where(pool.y == 0, UNLABELLED, pool.y))


def _check_supply(pool: Dataset, n: int, offered: np.ndarray, kind: str) -> None:
    available = np.count_nonzero(offered)
    if not available and kind != "unlabelled":
        raise InputError(f"Every label in {pool.name} has been checked, so none is in doubt.")
    if not available:
        raise InputError(
            f"{pool.name} has no unlabelled rows. Leave a row's label empty to offer it, or pass "
            f"{option('second_opinions', True)} for labelled rows that are worth asking about "
            "again."
        )
    if available < n:
        warn(f"{pool.name} has only {available:,} {kind} rows, so all of them are listed.")


def _usable(strategy: str | None, pool: Dataset, seen: Sequence[object]) -> str:
    """The strategy to run. Until two classes are seen there is no model, and the user is told."""
    chosen = DEFAULT_STRATEGY if strategy is None else strategy
    if len(seen) > 1 or not strategies[chosen]().needs_model:
        return chosen
    if not seen and strategy is None:
        unnamed = pool.kind == "table" and pool.columns.label is None
        hint = f" If it has some, name their column with {option('label')}." * unnamed
        warn(f"{pool.name} has no labels yet, so these are typical rows that cover the data.{hint}")
        return FIRST_STRATEGY
    found = f"only the class {quoted(seen)}" if seen else "no labels"
    warn(f"{pool.name} has {found} so far, so the picks are random until two classes are seen.")
    return "random"
