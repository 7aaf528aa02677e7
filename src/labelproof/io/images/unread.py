"""Finding the image files that cannot be read, before any long work, and going on without them."""

from collections import defaultdict
from dataclasses import replace
from typing import Literal

import numpy as np

from labelproof._util.errors import InputError, quoted, warn
from labelproof.io.dataset import Dataset
from labelproof.io.images.files import ImageFiles

Unreadable = Literal["drop", "mark", "refuse"]

_MOST_NAMED = 200


def checked_images(data: Dataset, unreadable: Unreadable) -> Dataset:
    """Name every file that cannot be read. The other rows keep their numbers and ids.

    A marked row stays, with another row's image as a stand-in and its fault in `Dataset.unread`.
    """
    if not isinstance(data.x, ImageFiles):
        return data
    from labelproof._util.progress import track
    from labelproof.io.images.decode import fault_of

    paths = data.x.paths
    faults = [fault_of(path) for path in track(paths, f"Checking {data.name}")]
    bad = np.array([fault is not None for fault in faults])
    if not bad.any():
        return data
    by_fault = defaultdict(list)
    for position in np.flatnonzero(bad):
        by_fault[faults[position]].append(paths[position])
    # When most fail, the cause is one for all of them, such as paths from another folder.
    hopeless = bad.all() or (unreadable == "drop" and bad.mean() > 0.5)
    named = " ".join(
        f"{'This one' if len(files) == 1 else 'Each of these'} {fault}: "
        f"{quoted(files, 8 if hopeless else _MOST_NAMED)}."
        for fault, files in by_fault.items()
    )
    count = f"{data.name}: {bad.sum():,} of {len(bad):,} image files cannot be read"
    if hopeless or unreadable == "refuse":
        raise InputError(
            f"{count}, from row {data.rows[bad.argmax()]} on. {named} Replace or remove them. "
            "In a table, give full paths, or ones from the table's folder."
        )
    if unreadable == "drop":
        warn(f"{count}, and their rows are left out. {named}")
        return data.take(np.flatnonzero(~bad))
    warn(f"{count}, and their rows get no label. {named}")
    x = data.x.take(np.where(bad, bad.argmin(), np.arange(len(bad))), axis=0)
    return replace(
        data, x=x, unread=np.array([f"the image {f}" if f else "" for f in faults], object)
    )
