"""The fit rows whose labels are trusted, when some labels are wrong."""

import numpy as np

from labelproof._util.errors import quoted, warn
from labelproof._util.neighbors.search import unit_bank
from labelproof.auditing.outputs import Outputs

MIN_TRUSTED = 5


def trusted_rows(rows: Outputs) -> np.ndarray:
    """Mask (n,) of the labelled, trusted rows. A class with too few of them keeps all its rows."""
    assert rows.y is not None
    labelled = rows.y >= 0
    if rows.trusted is None:
        return labelled
    kept = labelled & rows.trusted
    given = np.bincount(rows.y[labelled])
    trusted = np.bincount(rows.y[kept], minlength=len(given))
    if len(small := np.flatnonzero((trusted < MIN_TRUSTED) & (trusted < given))):
        warn(
            f"A class with under {MIN_TRUSTED} trusted fit rows is fitted on all its rows. "
            f"Positions of such classes, from 0: {quoted(small)}."
        )
    return kept | np.isin(rows.y, small)


def judged_right(features: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Mask (n,) of the labels that the judge finds likelier than any other class."""
    if len(np.unique(y[y >= 0])) < 2:
        return y >= 0
    from labelproof.labels.annotations import Annotations
    from labelproof.labels.inputs import Inputs
    from labelproof.labels.judge import judge
    from labelproof.labels.scorers.ridge import linear_ridge

    # A net's last features are made for a linear head, so no other scorer is worth its time.
    inputs = Inputs(Annotations.unchecked(y), int(y.max()) + 1, unit_bank(features))
    scores = {"linear": linear_ridge(inputs.split()).scores()}
    return judge(inputs, scores, own_scorers=False).posterior.argmax(axis=1) == y
