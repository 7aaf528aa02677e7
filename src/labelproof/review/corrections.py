"""A review's answers as a table of corrections, for `check`, `train` and `next`."""

import numpy as np
import pandas as pd

from labelproof.core.errors import InputError, warn
from labelproof.data.dataset import Dataset
from labelproof.review.saved.identity import Identity, find
from labelproof.review.saved.ledger import all_lines, latest
from labelproof.review.saved.place import Place
from labelproof.review.saved.snapshot import Snapshot
from labelproof.review.saved.store import DROP, LABEL


def correction_table(place: Place, data: Dataset, identity: Identity) -> pd.DataFrame:
    """A labels.csv as text, with rows as `data` numbers them."""
    snapshot = Snapshot.read(place.snapshot)
    found, astray = latest(all_lines(place, snapshot), data, identity)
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
    # The order in which spot checks were drawn, which the data's labels may no longer give.
    listed, places = np.flatnonzero(snapshot.annotations.spot_order), np.full(len(data) + 1, np.nan)
    positions = find(snapshot.identity.marks(listed), identity, data)
    places[positions] = snapshot.annotations.spot_order[listed]  # lost rows fall on the last
    table = table.assign(row=data.rows.astype(str), spot_check=places[:-1])
    table.attrs["new_classes"] = True
    return table


def note_astray(astray: int, used: int, place: Place, name: str) -> None:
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
