"""What the row checks add to `check`, and how both grow with the rows, in CPU seconds.

    python benchmarks/row_checks_scale.py DATA TASKS [share] [growth] [search]

DATA holds uci/ and emb/ (see embed_cifar.sh), and TASKS banking77.csv.gz. `search` needs faiss-cpu.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from row_sets import arguments

import labelproof
from labelproof._util.neighbors.forest import close_rows
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset
from labelproof.rows.alike.sets import CANDIDATES
from labelproof.rows.rows import RowChecks


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def cost(*data: Any, **options: Any) -> tuple[float, float]:
    """The seconds of the row checks within one `check`, and of all the rest of it."""
    spent = []

    def counted(step: Callable[..., RowChecks]) -> Callable[..., RowChecks]:
        def run(*inputs: Any) -> RowChecks:
            found, seconds = timed(partial(step, *inputs))
            spent.append(seconds)
            return found

        return run

    steps = {name: counted(getattr(RowChecks, name)) for name in ("of", "with_outliers")}
    with patch.multiple(RowChecks, **steps):
        total = timed(lambda: labelproof.check(*data, **options))[1]
    return sum(spent), total - sum(spent)


def share(folders: argparse.Namespace) -> None:
    """With the files written, as from the command line, but with the imports done already."""
    sets = {
        "warm-up": (folders.data / "uci/wdbc.data", {"label": "2", "id": "1"}),
        "Adult": (folders.data / "uci/adult.data", {"label": "15"}),
        "Banking77": (folders.tasks / "banking77.csv.gz", {"label": "label"}),
        "CIFAR-10N Worst, embedded": (folders.data / "emb/cifar10n_worst.npz", {}),
    }
    for name, (path, options) in sets.items():
        with TemporaryDirectory() as out:
            checks, rest = cost(path, out=out, **options)
        print(f"{name}: row checks {checks:.2f}, the rest {rest:.2f}: +{checks / rest:.0%}")


def vectors(rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """100 clusters in 32 dimensions, turned into `width`, with noise in all. Ten classes."""
    rng = np.random.default_rng(0)
    clusters = rng.integers(100, size=rows)
    hidden = rng.standard_normal((100, 32), np.float32)[clusters]
    hidden += rng.standard_normal(hidden.shape, np.float32)
    x = hidden @ rng.standard_normal((32, width), np.float32)
    x += 2 * rng.standard_normal(x.shape, np.float32)
    return x, clusters % 10


def table(folder: Path, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Each of Adult's columns, drawn anew within each class."""
    adult, rng = read_dataset(folder / "uci/adult.data", Columns("15")), np.random.default_rng(0)
    y = rng.choice(adult.y, rows)
    members, sizes = np.argsort(adult.y), np.bincount(adult.y)
    starts = (sizes.cumsum() - sizes)[y]
    x = {
        name: cells.to_numpy()[members[starts + rng.integers(sizes[y])]]
        for name, cells in adult.x.items()
    }
    return pd.DataFrame(x), y


def growth(folders: argparse.Namespace) -> None:
    """The last 1% of the rows repeat the first, since repeats add work."""
    kinds = {"Table": partial(table, folders.data), "96 columns": partial(vectors, width=96)}
    for name, make in kinds.items():
        for rows in (10_000, 100_000, 1_000_000):
            x, y = make(rows)
            order = np.arange(rows) % (rows - rows // 100)
            x = x.take(order, axis=0)
            checks, rest = cost(x, y[order])
            print(f"{name}, {rows:,} rows: row checks {checks:.2f}, all {checks + rest:.2f}")


def search(_: argparse.Namespace) -> None:
    """The search for close rows beside faiss, and how many planted near-copies each finds."""
    import faiss

    def by_faiss(kind: str, x: np.ndarray) -> np.ndarray:
        index = faiss.index_factory(x.shape[1], kind.format(cells=int(len(x) ** 0.5)))
        index.train(x[: 40 * int(len(x) ** 0.5)])
        index.add(x)
        return index.search(x, CANDIDATES + 1)[1]

    tools = {"labelproof": partial(close_rows, k=CANDIDATES)}
    tools |= {kind: partial(by_faiss, kind) for kind in ("IVF{cells},Flat", "HNSW16")}
    for rows in (20_000, 200_000):
        x = vectors(rows, 48)[0]
        x[-1_000:] = x[:1_000] + np.random.default_rng(1).standard_normal((1_000, 48))
        for name, tool in tools.items():
            found, seconds = timed(partial(tool, x))
            recall = (found[-1_000:] == np.arange(1_000)[:, None]).any(axis=1).mean()
            print(f"{rows:,} rows, {name}: {seconds:.2f}, finding {recall:.1%}")


def main() -> None:
    parts = {part.__name__: part for part in (share, growth, search)}
    given = arguments(__doc__, list(parts))
    for name in given.names:
        parts[name](given)


if __name__ == "__main__":
    main()
