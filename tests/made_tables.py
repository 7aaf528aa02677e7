"""A small table with every kind of column, and a known truth."""

import numpy as np
import pandas as pd

SPECIES = np.array(["cat", "dog", "été"])


def pets(n=300, flipped=0.2, seed=0):
    """The table, with `id` and `species`, and each row's true species."""
    random = np.random.default_rng(seed)
    true = random.integers(3, size=n)
    given = np.where(random.random(n) < flipped, (true + random.integers(1, 3, n)) % 3, true)
    table = pd.DataFrame(
        {
            "id": [f"p{number:03}" for number in random.permutation(n)],
            "weight": (40 * true + random.normal(0, 6, n)).round(2),
            "height": np.where(
                random.random(n) < 0.1, np.nan, random.normal(true == 1, 0.3).round(3)
            ),
            "home": random.choice(["flat", "farm", None], n),
            "species": SPECIES[given],
        }
    )
    return table, SPECIES[true]
