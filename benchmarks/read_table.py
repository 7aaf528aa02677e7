"""Time and peak memory to read and encode a CSV table, beside pandas with scikit-learn.

    python benchmarks/read_table.py FOLDER [--rows 100000 1000000]

The tables have 45 numeric columns (5 with missing values), 5 of categories, and a label. They are
written to FOLDER once. Each measurement runs in its own process, with the imports done. The two
take turns, and the medians are shown.
"""

import argparse
import multiprocessing
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from labelproof.features.fit import fit_encoder
from labelproof.io.dataset import Columns
from labelproof.io.read import read_dataset
from labelproof.io.tables.formats import delimited, records  # noqa: F401

BLOCK = 20_000


def write_table(path, rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(BLOCK, 45)).round(5)).add_prefix("x")
    table.iloc[::17, :5] = np.nan
    for name in "c0", "c1", "c2", "c3", "c4", "label":
        table[name] = rng.choice(["red", "green", "blue", "grey"], BLOCK)
    header, block = table.to_csv(index=False).split("\n", 1)
    with path.open("w") as file:
        file.write(header + "\n")
        file.writelines([block] * (rows // BLOCK))


def labelproof(path):
    data = read_dataset(path, Columns(label="label"), labels="required")
    return fit_encoder(data)(data)


def pandas_and_sklearn(path):
    numbers = StandardScaler(), make_column_selector(dtype_include="number")
    encoder = make_column_transformer(numbers, remainder=OneHotEncoder(sparse_output=False))
    return encoder.fit_transform(pd.read_csv(path).drop(columns="label")).astype(np.float32)


def measure(job, path):
    started = time.process_time()
    job(path)
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for rows in args.rows:
        path = args.folder / f"table_{rows}.csv"
        if not path.exists():
            write_table(path, rows)
        results = {labelproof: [], pandas_and_sklearn: []}
        for job in list(results) * args.repeats:
            with multiprocessing.Pool(1) as pool:
                results[job].append(pool.apply(measure, (job, path)))
        for job, measured in results.items():
            seconds, peak = np.median(measured, axis=0)
            print(f"{rows:>9,} rows  {job.__name__:<18} {seconds:5.2f} CPU s  {peak:.2f} GiB")


if __name__ == "__main__":
    main()
