"""A few outlying cells leave a column's scaling alone, and natural tails are not taken for them."""

import numpy as np
import pandas as pd
import pytest

from labelproof._util.errors import InputWarning
from labelproof.features.encoder import Encoder
from labelproof.features.fit import fit_encoder
from labelproof.io.read import read_dataset

pytestmark = pytest.mark.filterwarnings("error::labelproof.InputWarning")


def columns(n=3000, seed=0):
    random = np.random.default_rng(seed)
    gains = np.where(random.random(n) < 0.08, random.lognormal(8.5, 0.8, n).round(), 0)
    return pd.DataFrame(
        {
            "normal": random.normal(50, 5, n),
            "skewed": random.lognormal(0, 1.2, n),
            "capped": np.where(random.random(n) < 0.005, 99_999, gains),
            "switch": random.random(n) < 0.02,
            "coded": np.where(random.random(n) < 0.2, -999, random.integers(5, size=n)),
        },
        dtype=float,
    )


@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
def test_natural_tails_and_codes_are_only_standardised(form):
    table = columns()
    data = read_dataset(form(table))
    expected = (table - table.mean()) / table.std(ddof=0)
    np.testing.assert_allclose(fit_encoder(data)(data), expected, atol=1e-4)


@pytest.mark.parametrize("form", [pd.DataFrame, np.array])
@pytest.mark.parametrize(("column", "power"), [(0, 7), (1, 30), (2, 8), (3, 12), (4, 7)])
def test_outlying_cells_leave_the_other_rows_as_they_were(form, column, power):
    table, rows = columns(), [3, 700, 701, 2999]
    rest = table.drop(index=rows).iloc[:, column]
    table.iloc[rows, column] = 10.0**power * np.array([1, -1, 30, 1])
    data = read_dataset(form(table))
    encoder = fit_encoder(data)
    with pytest.warns(InputWarning, match="row 700 has -1e"):
        x = encoder(data)[:, column]
    usual = np.delete(x, rows)
    np.testing.assert_allclose(usual, (rest - rest.mean()) / rest.std(ddof=0), atol=1e-4)
    assert x[700] < usual.min() < usual.max() < x[3]
    assert np.ptp(x) == pytest.approx(1.2 * np.ptp(usual))


def test_a_cell_is_named_by_its_row_in_the_file_though_the_encoder_never_saw_it():
    table = columns(100)[["switch", "normal"]]
    table.loc[95, "normal"] = 9999
    data = read_dataset(table)
    encoder = Encoder.from_state(fit_encoder(data.take(np.arange(80))).state())
    with pytest.warns(InputWarning, match="row 95 has 9999 in column 'normal'"):
        assert np.abs(encoder(data.take(np.arange(80, 100)))[:, 1]).max() < 5


@pytest.mark.parametrize(("spread", "kind"), [(1, "embeddings"), (np.logspace(-3, 1, 40), "table")])
def test_outlying_cells_do_not_change_what_vectors_are_taken_for(spread, kind):
    x = np.random.default_rng(0).normal(size=(1000, 40)) * spread
    x[np.arange(40), np.arange(40)] = 9999
    data = read_dataset(x)
    encoder = fit_encoder(data)
    assert encoder.layout.kind == kind
    with pytest.warns(InputWarning, match="35 more cells") as notes:
        assert encoder(data)[40:].std() == pytest.approx(1, abs=0.01)
    assert len(notes) == 1
