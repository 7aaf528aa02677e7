"""What writing review.npz adds to `check`: CPU seconds, peak memory and disk.

    python benchmarks/review_snapshot.py [--rows N]

The run has 100 classes. Its peer is writing a labels.csv of the same rows, which `check` does too.
"""

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from labelproof.io.dataset import Dataset
from labelproof.io.tables.csv import write_csv
from labelproof.io.tables.dialect import GUESSED
from labelproof.labels.annotations import Annotations
from labelproof.labels.sketch import sketch
from labelproof.review.reading import Reading
from labelproof.review.saved.paths import ReviewPaths

CLASSES = FEATURES = 100


def cpu(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    n, random = parser.parse_args().rows, np.random.default_rng(0)
    y, posterior = random.integers(CLASSES, size=n), random.random((n, CLASSES), np.float32)
    with tempfile.TemporaryDirectory() as temporary:
        place = ReviewPaths.of_run(Path(temporary))
        table = pd.DataFrame(
            {"row": np.arange(n), "given": y, "suggested": y, "p": posterior[:, 0]}
        )
        print(f"Four columns of labels.csv: {cpu(lambda: write_csv(table, place.table)):.1f} s")
        for width in 0, FEATURES:
            x = random.random((n, width), np.float32)
            data = Dataset("rows", x, y, tuple(range(CLASSES)), np.arange(n))
            known = place, data, Annotations.of(data), ""

            def write(data=data, known=known, x=x):
                snapshot = Reading(None, data, GUESSED).snapshot(
                    *known, posterior=posterior, vectors=sketch(x)
                )
                snapshot.write(place.snapshot, place.path)

            seconds = cpu(write)
            tracemalloc.start()
            write()
            peak, size = tracemalloc.get_traced_memory()[1], place.snapshot.stat().st_size
            tracemalloc.stop()
            print(
                f"{width} features: {seconds:.1f} s, {peak / 1e6:.0f} MB of memory, "
                f"{size / 1e6:.0f} MB on disk"
            )


if __name__ == "__main__":
    main()
