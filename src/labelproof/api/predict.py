"""`labelproof predict`: a decision for each row, written as the rows stream by."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from labelproof.api.job import file_job
from labelproof.io.tables.csv import write_csv
from labelproof.io.tables.dialect import GUESSED, Dialect
from labelproof.model.store import load


def predict(
    run: Path,
    data: str,
    out: Path,
    device: str = "auto",
    *,
    probabilities: bool = False,
    keep: list[str] | None = None,
    dialect: Dialect = GUESSED,
) -> Counter[str]:
    """Write the predictions, and count each decision."""
    counts: Counter[str] = Counter()

    def counted() -> Iterator[pd.DataFrame]:
        model = load(run, device=device)
        for batch in model.predict_batches(data, probabilities, keep, dialect):
            counts.update(batch["decision"].tolist())
            yield batch

    with file_job(out, [data]) as job:
        assert job.staging is not None
        write_csv(counted(), job.staging)
    return counts
