"""The user's data again, with the answers applied and the dropped rows left out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError
from labelproof.io.dataset import UNLABELLED, Dataset, Label
from labelproof.io.images.files import ImageFiles
from labelproof.io.tables.csv import write_csv
from labelproof.io.tables.rewrite import rewrite_table
from labelproof.review.arrays import write_npz
from labelproof.review.corrections import note_astray
from labelproof.review.saved.identity import LOST, Identity, find
from labelproof.review.saved.ledger import Ledger, all_lines
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot
from labelproof.review.session.ranking import issues_of


@dataclass(frozen=True)
class Exported:
    """Numbers of rows. `labelled` had no label in the source, and have one now."""

    rows: int
    changed: int
    labelled: int
    dropped: int


def write_export(place: ReviewPaths, snapshot: Snapshot, target: Path) -> Exported:
    """The source is read as it is now, so it may have been sorted or grown since the run."""
    origin, lines = snapshot.origin, all_lines(place, snapshot)
    data, identity = snapshot.data, snapshot.identity
    if origin.source is not None:
        data, file = origin.read()
        identity = Identity.of(data, file)
    ledger = Ledger.of(lines, data, identity)
    note_astray(ledger.astray, int(ledger.answered.sum()), place, data.name)
    y = data.y
    if snapshot.annotations.votes is not None and (origin.source is None or not data.classes):
        y = _consensus(snapshot, lines, ledger, identity, data)
    y = np.where(ledger.answers == UNLABELLED, y, ledger.answers)

    kept, differs = ~ledger.dropped, (y != data.y) & ~ledger.dropped
    classes: tuple[Label, ...] = (*data.classes, *ledger.names[len(data.classes) :])
    wanted = Path(snapshot.export_name).suffix
    if origin.path is not None and origin.is_table:
        labels = {int(data.rows[at]): classes[y[at]] for at in np.flatnonzero(differs)}
        gone = data.rows[ledger.dropped].tolist()
        rewrite_table(origin.path, target, origin.columns, origin.dialect, labels, gone)
    elif target.suffix.lower() != wanted.lower():
        raise InputError(f"This data is exported as a {wanted} file. End the name with {wanted}.")
    elif wanted == ".csv":
        write_csv(_listing(data, y, classes)[kept], target)
    else:
        write_npz(origin.path, data, y, classes, kept, target)
    had_none = data.y == UNLABELLED
    counted = kept, differs & ~had_none, differs & had_none, ledger.dropped
    return Exported(*(int(mask.sum()) for mask in counted))


def _consensus(
    snapshot: Snapshot, lines: pd.DataFrame, ledger: Ledger, identity: Identity, data: Dataset
) -> np.ndarray:
    """Where the votes are the only labels, the consensus is written. It adds to `ledger.names`."""
    then = Ledger.of(lines, snapshot.data, snapshot.identity)
    annotations, best = then.upon(snapshot.annotations), snapshot.annotations.given
    if snapshot.posterior is not None:
        best = issues_of(snapshot, annotations, len(then.names)).suggested
    voted = np.flatnonzero(annotations.given != UNLABELLED)
    positions = find(snapshot.identity.marks(voted), identity, data)
    ledger.names += [name for name in then.names if name not in ledger.names]
    y, numbers = np.full(len(data), UNLABELLED), pd.Index(ledger.names).get_indexer(then.names)
    y[positions[positions != LOST]] = numbers[best[voted[positions != LOST]]]
    return y


def _listing(data: Dataset, y: np.ndarray, classes: tuple[Label, ...]) -> pd.DataFrame:
    """Paths are absolute, so that the table can be trained on wherever it is put."""
    labels = np.array([*classes, ""], object)[y]
    if isinstance(data.x, ImageFiles):
        return pd.DataFrame({"path": [str(path) for path in data.x.paths], "label": labels})
    return data.row_names().assign(label=labels)
