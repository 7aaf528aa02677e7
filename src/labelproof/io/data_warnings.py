"""Notes on training data that reads well but is probably not what the user meant."""

import re

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.options import option
from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.io.label_kinds import note_label_kind, refuse_quantities
from labelproof.io.labels import lookalikes
from labelproof.io.tables.cells import MISSING

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|index|key)$|^row$|^unnamed:? [01]$)|[a-z]I[dD]$")
_ROWS_TO_JUDGE = 20
_MOST_ROWS = 20_000


def require_labels(data: Dataset, *, for_training: bool) -> None:
    present = np.unique(data.y[data.y != UNLABELLED])
    if not len(present):
        fix = {
            "table": "Fill in the label column.",
            "images": "Put each class's images in a subfolder, or give the labels as y.",
            "vectors": "Give them as y.",
        }[data.kind]
        raise InputError(f"{data.name} has no labels. {fix}")
    if for_training and len(present) == 1:
        raise InputError(
            f"{data.name} has only one class, {quoted([data.classes[present[0]]])}. Give rows of "
            f"at least two classes, and check that {option('label')} names the right column."
        )
    if for_training:
        refuse_quantities(data)


def note_labels(data: Dataset) -> None:
    """Warn of labels that look alike, or that may be no class."""
    for group in [group for group in lookalikes(data.classes).values() if len(group) > 1][:5]:
        warn(
            f"{data.name}: the labels {quoted(group)} differ only in case, spacing or number "
            "format, and are kept as separate classes. If they are one class, spell them alike."
        )
    note_label_kind(data)
    if blanks := [label for label in data.classes if str(label).lower() in MISSING]:
        warn(
            f"{data.name}: the label {quoted(blanks)} is kept as a class. "
            "To mark a row as unlabelled, leave its label empty."
        )


def note_doubts(data: Dataset) -> None:
    """Warn of doubtful labels, and of features that are an id or give the label away."""
    note_labels(data)
    if data.columns.label in data.classes:
        row = data.rows[np.argmax(data.y == data.classes.index(data.columns.label))]
        warn(
            f"{data.name}, row {row}: the label {data.columns.label!r} is the column's own "
            "name. If the header repeats, as when files are joined, remove the repeats."
        )
    if data.ids is not None and (repeated := pd.Index(data.ids).duplicated()).any():
        warn(f"{data.name}: ids repeat, such as {data.ids[repeated][0]!r}. Tell them apart by row.")
    if isinstance(data.x, pd.DataFrame):
        _note_totals(data.x, data.name)
        step = max(1, len(data) // _MOST_ROWS)
        for name in data.x.columns.difference([*data.columns.text, *data.dates], sort=False):
            _note_column(data.x[name].iloc[::step], data.y[::step], data.name)


def _note_totals(table: pd.DataFrame, source: str) -> None:
    numbers = [column.to_numpy() for _, column in table.items() if column.dtype.kind == "f"]
    last = [values for values in numbers if abs(values[-1]) > 0]
    if len(table) > 4 and last and all(_ends_in_its_sum(values) for values in last):
        warn(f"{source}: the last row holds the sums of the others. If it is a total, remove it.")


def _ends_in_its_sum(values: np.ndarray) -> bool:
    above = np.nan_to_num(values[:-1])
    return bool(np.count_nonzero(above) > 2 and np.isclose(above.sum(), values[-1], rtol=1e-6))


def _note_column(column: pd.Series, y: np.ndarray, source: str) -> None:
    values = column.to_numpy()
    if values.dtype.kind == "f" and _are_measurements(values, y, str(column.name)):
        return
    codes, distinct = pd.factorize(values)
    if _looks_like_id(column, len(distinct)):
        warn(
            f"{source}: column {column.name!r} looks like an id, but is used as a feature. If it "
            f"is one, name it with {option('id')} or {option('ignore')}."
        )
    elif _copies_label(codes[y != UNLABELLED], y[y != UNLABELLED]):
        warn(
            f"{source}: column {column.name!r} looks like a copy of the label, so wrong labels "
            f"would look right. If it is one, leave it out with {option('ignore')}."
        )


def _are_measurements(values: np.ndarray, y: np.ndarray, name: str) -> bool:
    """A quick look that clears most columns: fractions, of too many values to copy the label."""
    first = values[:500]
    varied = len(np.unique(first)) > 2 * (y.max() + 1) + 1
    return varied and bool((first % 1 > 0).any()) and not _ID_NAME.search(name)


def _looks_like_id(column: pd.Series, distinct: int) -> bool:
    if distinct < 0.98 * len(column):
        return False
    if _ID_NAME.search(str(column.name)):
        return True
    if len(column) < _ROWS_TO_JUDGE:
        return False
    if column.dtype.kind != "f":
        return True
    values = column.dropna().to_numpy()
    if (values % 1 != 0).any():
        return False
    evenly_spaced = len(np.unique(np.diff(np.sort(values)))) == 1
    return evenly_spaced or distinct == len(column)


def _copies_label(codes: np.ndarray, y: np.ndarray) -> bool:
    """Whether the values and the classes determine each other on nearly every row."""
    classes = len(np.unique(y))
    if classes < 2 or len(y) < 3 * classes or codes.max() >= 2 * classes:
        return False
    counts = np.zeros((codes.max() + 2, y.max() + 1), int)  # the last row is for missing values
    np.add.at(counts, (codes, y), 1)
    misses = len(y) - min(counts.max(axis=0).sum(), counts.max(axis=1).sum())
    # Against the rows outside the largest class, or a constant would copy a very rare label.
    return bool(misses <= 0.02 * (len(y) - counts.sum(axis=0).max()))
