"""Time and peak memory of `train` and `predict` on 100,000 and 1,000,000 rows × 50 columns.

python benchmarks/train_scale.py FOLDER
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd


def write_table(path, rows):
    """Three classes that depend on six of the columns, with 20% of the labels redrawn."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 50)).astype(np.float32).round(3)
    y = np.argmax([x[:, 0] * x[:, 1], x[:, 2] + (x[:, 3] > 0) - 0.5, x[:, 4] - x[:, 5]], axis=0)
    y = np.where(random.random(rows) < 0.2, random.integers(3, size=rows), y)
    duckdb.from_df(pd.DataFrame(x).add_prefix("x").assign(label=y)).write_parquet(str(path))


def timed(*args):
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "labelproof", *map(str, args)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{args[0]} failed")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{args[0]} {seconds:.0f} s ({cpu:.0f} s of CPU), {usage.ru_maxrss / 1e6:.2f} GB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for rows in (100_000, 1_000_000):
        table, run = folder / f"{rows}.parquet", folder / f"run{rows}"
        if not table.exists():
            write_table(table, rows)
        training = timed("train", table, "--label", "label", "--out", run)
        print(f"{rows:,} rows: {training}; {timed('predict', run, table, '--out', run / 'p.csv')}")
