"""Any source of votes, as one table of text."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, quoted
from labelproof._util.files import PathLike
from labelproof._util.options import option
from labelproof.io.tables.csv import read_own_csv
from labelproof.io.tables.dialect import Dialect
from labelproof.io.votes.exports import JSON_SUFFIXES, exported_lines

VoteSource: TypeAlias = PathLike | pd.DataFrame | np.ndarray
VoteSources: TypeAlias = VoteSource | Sequence[PathLike] | None

# Other tools' names for the three columns. crowd-kit has task, worker and label.
_NAMES = {
    "id": ("id", "task", "item"),
    "row": ("row",),
    "annotator": ("annotator", "worker", "rater", "user"),
    "label": ("label", "vote", "answer"),
}
_ROWS_TO_JUDGE, _FEWEST_CELLS = 2_000, 10


def read_votes(sources: VoteSources, id_column: str | None, dialect: Dialect) -> pd.DataFrame:
    """Votes as the columns `annotator`, `label`, and `id` or `row`. A label may be missing."""
    listed = sources if isinstance(sources, list | tuple) else [sources]
    tables = [_read(source, id_column, dialect) for source in listed]
    if len({table.columns[0] for table in tables}) != 1:
        raise InputError("Give files of votes that all name their rows alike, by id or by row.")
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)


def _read(source: Any, id_column: str | None, dialect: Dialect) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return _long(source, id_column, "votes")
    if not isinstance(source, str | os.PathLike):
        if np.ndim(source) != 2:
            raise InputError("Give the votes as a table, or as an array (rows, annotators).")
        return _long(pd.DataFrame(source), None, "votes")
    path = Path(source).expanduser()
    exported = path.is_dir() or path.suffix.lower() in (*JSON_SUFFIXES, ".zip")
    if exported and path.exists() and (lines := exported_lines(path, id_column)) is not None:
        return pd.DataFrame(lines, columns=["id", "annotator", "label"], dtype=object)
    # JSON has just been read as UTF-8, whatever the data's encoding.
    return _long(read_own_csv(path, None if exported else dialect), id_column, str(source))


def _long(table: pd.DataFrame, id_column: str | None, name: str) -> pd.DataFrame:
    plain = {str(column).strip().lower(): column for column in table.columns}
    found = {
        role: plain[names[0]]
        for role, known in _NAMES.items()
        if (names := [one for one in known if one in plain])
    }
    if id_column in table.columns:
        found["id"] = id_column
    elif id_column is not None and id_column.lower() in plain:
        found["id"] = plain[id_column.lower()]
    key = next((key for key in ("id", "row") if key in found), None)
    if "annotator" in found:
        if key is None or "label" not in found:
            raise InputError(
                f"{name} has the columns {quoted(table.columns)}. Votes need 'id', 'annotator' "
                "and 'label', or 'id' and a column for each annotator."
            )
        return pd.DataFrame({role: table[found[role]] for role in (key, "annotator", "label")})

    votes = table.drop(columns=[found[one] for one in ("id", "row") if one in found])
    if not votes.shape[1] or ("label" in found and votes.shape[1] > 1 and key is not None):
        raise InputError(
            f"{name} has the columns {quoted(table.columns)}, and none named 'annotator'. Name "
            "that column so. If each annotator has a column, leave out all others but 'id'."
        )
    _refuse_other_columns(votes, name)
    items = np.arange(len(table)) if key is None else table[found[key]].to_numpy()
    return pd.DataFrame(
        {
            key or "row": np.repeat(items, votes.shape[1]),
            "annotator": np.tile(votes.columns.to_numpy(), len(table)),
            "label": votes.to_numpy(object).ravel(),
        }
    )


def _refuse_other_columns(votes: pd.DataFrame, name: str) -> None:
    """Refuse ids, texts or times: they mostly differ, and no other column holds them."""
    cells = votes.head(_ROWS_TO_JUDGE).to_numpy(object)
    filled = [column[pd.notna(column)] for column in cells.T]
    filled = [[cell for cell in column if cell != ""] for column in filled]
    columns_with = Counter(cell for column in filled for cell in set(column))
    for title, column in zip(votes.columns, filled, strict=True):
        own = sum(columns_with[cell] == 1 for cell in set(column))
        if len(filled) > 1 and len(column) >= _FEWEST_CELLS and own > 0.75 * len(column):
            raise InputError(
                f"{name} has a column for each annotator, but {str(title)!r} holds no votes: its "
                f"cells are such as {quoted(column[:2])}. If it names the rows, call it 'id', or "
                f"give it to {option('id')}. Otherwise leave it out."
            )
