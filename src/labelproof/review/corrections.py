"""A review's answers as a table of corrections, for `check`, `train` and `next`."""

import numpy as np
import pandas as pd

from labelproof._util.errors import InputError, warn
from labelproof.io.dataset import Dataset
from labelproof.review.saved.identity import Identity, find
from labelproof.review.saved.ledger import Ledger, all_lines, latest
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot
from labelproof.review.saved.store import DROP, LABEL


def correction_table(place: ReviewPaths, data: Dataset, identity: Identity) -> pd.DataFrame:
    """A labels.csv as text, with rows as `data` numbers them."""
    snapshot = Snapshot.read(place.snapshot)
    found, astray = latest(lines := all_lines(place, snapshot), data, identity)
    found = found[found["verdict"].isin([LABEL, DROP])]
    note_astray(astray, len(found), place, data.name)
    if not len(found):
        raise InputError(
            f"{place.path} holds no answers yet. Give some with `labelproof review`, or in the "
            f"column 'corrected' of {place.table.name}."
        )
    labels = found["label"].fillna("").to_numpy(object)
    table = pd.DataFrame(
        {
            "given": labels,
            "corrected": labels,
            "drop": np.where(found["verdict"] == DROP, "true", ""),
            # If the data was exported since, this still shows which labels had been wrong.
            "original": found["given"].fillna("").to_numpy(object),
        },
        found["at"].to_numpy(np.int64),
    ).reindex(range(len(data)), fill_value="")
    _, places, table.attrs["sample"] = earlier_order(snapshot, lines, data, identity)
    table["row"], table["spot_check"] = data.rows.astype(str), places
    table.attrs["new_classes"] = True
    return table


def earlier_order(
    snapshot: Snapshot, lines: pd.DataFrame, data: Dataset, identity: Identity
) -> tuple[np.ndarray, np.ndarray, int]:
    """Where the snapshot's rows are in `data`, its rows' places in that run's random order or NaN,
    and the length of that run's sample."""
    then = Ledger.of(lines, snapshot.data, snapshot.identity).upon(snapshot.annotations)
    positions = find(snapshot.identity.marks(np.arange(len(then.given))), identity, data)
    places = np.full(len(data) + 1, np.nan)
    places[positions] = np.where(then.spot_order, then.spot_order, np.nan)  # lost ones fall last
    return positions, places[:-1], len(then.sample)


def note_astray(astray: int, used: int, place: ReviewPaths, name: str) -> None:
    if astray and not used:
        raise InputError(
            f"None of the answers in {place.path} is about a row of {name}. They were given on "
            "other data, or their rows have been edited since."
        )
    if astray:
        warn(
            f"{astray:,} of the answers in {place.path} are not used, since their rows are no "
            f"longer in {name} as they were."
        )
