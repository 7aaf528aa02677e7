"""A file with 20% of its labels wrong, beside the same file with each row copied 1 to 5 times.

    python benchmarks/copied_rows.py DATA TASKS [SET ...]

The copies follow the plain rows, as another order would act as another seed.

`noise` is the rate that `check` estimates. `held out` is the accuracy that `train` reports on rows
that it held out, against their noisy labels. `test` is its accuracy on other rows' true labels.
"""

import numpy as np
import pandas as pd
from row_sets import arguments, load

import labelproof
from labelproof.io.dataset import Dataset
from labelproof.io.noise.added import add_noise

SETS = ["wdbc", "banknote", "magic", "adult", "letter", "pmlb_krkopt"]
MOST_ROWS, SEEDS = 2_000, 1


def measure(rows: Dataset, test: Dataset, seed: int) -> dict[str, float]:
    options = {"text": rows.columns.text, "seed": seed}
    checked = labelproof.check(rows.x, rows.y, **options)
    run = labelproof.train(rows.x, rows.y, rehearsal=False, **options)
    return {
        "noise": checked.summary["labels"]["visible_rate"],
        "held out": run.audit.summary["accuracy"],
        "test": np.mean(run.predict(test.x).label == test.y),
    }


def main() -> None:
    given, results = arguments(__doc__, SETS), {}
    for name in given.names:
        data = load(given, name)
        for seed in range(SEEDS):
            rng = np.random.default_rng(seed)
            test, rows = np.split(rng.permutation(len(data)), [int(0.3 * len(data))])
            plain = add_noise(data.take(rows[:MOST_ROWS]), "sym-exclusive:0.2", seed)[0]
            once = np.arange(len(plain))
            again = rng.permutation(np.repeat(once, rng.integers(5, size=len(once))))
            for kind, one in (("plain", plain), ("copied", plain.take(np.r_[once, again]))):
                results[name, kind, seed] = measure(one, data.take(test), seed)
    table = 100 * pd.DataFrame(results).T.groupby(level=[0, 1], sort=False).mean().unstack()
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
