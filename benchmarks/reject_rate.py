"""The share of ordinary test rows that are rejected at 5%, over 20 splits with 20% wrong labels.

python benchmarks/reject_rate.py DATA
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from tasks import load_task

from labelproof.model.fit import fit_model
from labelproof.model.settings import Settings

SPLITS, MOST_ROWS = 20, 1500

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    warnings.simplefilter("ignore")
    for name in ("wdbc", "letter"):
        rates = []
        for seed in range(SPLITS):
            task = load_task(folder, name, "sym-exclusive:0.2", seed)
            rows = task.train.take(np.arange(min(MOST_ROWS, len(task.train))))
            model = fit_model(rows, Settings(seed=seed, epochs=10)).model
            rates.append(np.mean(model.decide(model.outputs(task.test)) == "reject"))
        error = np.std(rates, ddof=1) / np.sqrt(SPLITS)
        print(
            f"{name}: {np.mean(rates):.2%} ± {error:.2%} (standard error), from {min(rates):.1%} "
            f"to {max(rates):.1%}, with {model.thresholds.rows} calibration rows"
        )
