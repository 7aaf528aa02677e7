from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_tables import pets
from torch import nn

import labelproof
from labelproof import InputError, InputWarning

COLUMNS = ["row", "id", "label", "confidence", "novelty", "decision", "reason"]


def test_a_saved_model_predicts_the_same(trained, cli, tmp_path):
    run, folder = trained
    table, true = pets(100, seed=1)
    table.drop(columns="species").iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    assert cli("predict", folder, tmp_path / "new.csv", "--out", tmp_path / "out.csv").status == 0
    written = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)
    assert written.columns.tolist() == COLUMNS
    pd.testing.assert_frame_equal(written, run.predict(table), check_dtype=False)
    assert np.mean(written["label"] == true) > 0.95


def test_one_row_gets_the_same_verdict_as_in_a_batch(trained):
    model, table = labelproof.load(trained[1]), pets(25, seed=2)[0]
    alone = pd.concat([model.predict(table[row : row + 1]) for row in range(25)])
    pd.testing.assert_frame_equal(
        alone.drop(columns="row"), model.predict(table).drop(columns="row"), atol=1e-4
    )


@pytest.mark.parametrize("weight", [2000, -2000, 1e300])
def test_a_row_far_outside_the_training_range_is_rejected(trained, weight):
    predicted = trained[0].predict(pets(5, seed=2)[0].assign(weight=weight))
    assert (predicted["decision"] == "reject").all()
    assert np.isfinite(predicted[["confidence", "novelty"]]).all(axis=None)
    assert set(predicted["reason"]) == {
        f"column 'weight' is {weight:g}, far outside the training range"
    }


@pytest.mark.slow
def test_an_outlying_cell_in_training_costs_no_accuracy_and_is_still_rejected_later():
    (table, _), (new, true) = pets(), pets(200, seed=1)
    table.loc[5, "weight"] = 99_999
    with pytest.warns(InputWarning, match="row 5 has 99999 in column 'weight'"):
        run = labelproof.train(table, label="species", id="id", epochs=10, rehearsal=False)
    assert np.mean(run.predict(new)["label"] == true) > 0.95
    for weight in 400, 99_999:
        assert set(run.predict(new.assign(weight=weight))["decision"]) == {"reject"}


def test_a_category_matches_in_another_case_and_a_new_one_is_named(trained):
    model, table = trained[0].model, pets(50, seed=3)[0]
    shouted = table.assign(home=table["home"].str.upper())
    pd.testing.assert_frame_equal(model.predict(shouted), model.predict(table))
    with pytest.warns(InputWarning, match="column 'home' .* such as 'boat'"):
        predicted = model.predict(table.assign(home="boat"))
    reasons = predicted["reason"][predicted["decision"] == "reject"]
    assert set(reasons) == {"column 'home' is 'boat', which was rare or absent in training"}


def test_each_row_that_is_not_accepted_has_a_reason(trained):
    table = pd.DataFrame({"weight": np.linspace(-200, 80, 800), "height": 0.5, "home": "farm"})
    model = trained[0].model
    measured = replace(model.thresholds, novelty=20.0, doubt=-1.0, measured=True)
    model = replace(model, thresholds=measured)  # and gaps are familiar
    predicted = model.predict(table, probabilities=True)
    assert set(predicted["decision"]) == {"accept", "review", "reject"}
    assert ((predicted["reason"] == "") == (predicted["decision"] == "accept")).all()
    for _, row in predicted[predicted["decision"] == "review"].iterrows():
        second = row.filter(like="p_").astype(float).nlargest(2).index[1]
        assert row["reason"].endswith(repr(second.removeprefix("p_")))


def test_a_frame_keeps_its_index_and_the_columns_asked_for(trained):
    model = trained[0]
    table = pets(6)[0].assign(label=range(6)).set_axis(list("fedcba"))
    predicted = model.predict(table, probabilities=True, keep=["weight", "label"])
    added = ["p_cat", "p_dog", "p_été", "weight", "input_label"]
    assert predicted.columns.tolist() == [*COLUMNS, *added]
    assert predicted["row"].tolist() == predicted["input_label"].tolist() == [*range(6)]
    pd.testing.assert_series_equal(predicted["weight"], table["weight"])
    probs = model.predict_proba(table.drop(columns="label"))
    pd.testing.assert_frame_equal(predicted[added[:3]], probs.add_prefix("p_"))


def test_a_file_keeps_its_cells_as_written_across_batches(trained, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("labelproof.model.model._BATCH", 4)
    table = pets(10)[0].assign(weight="040.50", zip=[f"0{n}" for n in range(10)], memo="=1+1")
    table.to_csv(tmp_path / "new.csv", index=False)
    command = "predict", trained[1], tmp_path / "new.csv", "--out", tmp_path / "out.csv"
    finished = cli(
        *command, "--probabilities", *["--keep", "zip", "--keep", "Weight", "--keep", "memo"]
    )
    assert (finished.status, finished.err) == (0, "")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert written[["zip", "weight"]].equals(table[["zip", "weight"]].astype(str))
    assert set(written["memo"]) == {"'=1+1"}
    np.testing.assert_allclose(written.filter(like="p_").astype(float).sum(axis=1), 1)
    assert "no column 'zap' for --keep" in cli(*command, "--keep", "zap").refusal


def test_threads_get_the_answers_of_one(trained):
    model, tables = labelproof.load(trained[1]), [pets(5, seed=seed)[0] for seed in range(12)]
    with ThreadPoolExecutor(8) as pool:
        for table, found in zip(tables, list(pool.map(model.predict, tables)), strict=True):
            pd.testing.assert_frame_equal(found, trained[0].predict(table))


def test_too_few_rows_to_calibrate_still_rejects_only_what_is_out_of_range():
    table = pets(40, flipped=0)[0]
    with pytest.warns(labelproof.InputWarning, match="takes 19 held-out rows"):
        run = labelproof.train(table, label="species", id="id", epochs=3, rehearsal=False)
    assert "reject" not in set(run.predict(table)["decision"])
    assert set(run.predict(table.assign(weight=1e4))["decision"]) == {"reject"}


def test_a_missing_column_is_named_and_the_earlier_output_stays(trained, cli, tmp_path):
    pets(9)[0].drop(columns="height").to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "out.csv").write_text("earlier")
    finished = cli("predict", trained[1], tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    assert "height" in finished.refusal
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_predictions_never_replace_the_data(trained, cli):
    data = trained[1].parent / "pets.csv"
    assert "replace the input" in cli("predict", trained[1], data, "--out", data).refusal


def test_csv_is_not_written_under_another_formats_name(trained, cli, tmp_path):
    data = trained[1].parent / "pets.csv"
    assert "out.csv" in cli("predict", trained[1], data, "--out", tmp_path / "out.xlsx").refusal


@pytest.mark.filterwarnings("ignore::labelproof.InputWarning")
def test_the_users_own_module_is_saved_as_weights_alone(tmp_path):
    def module():
        return nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 2))

    x = np.random.default_rng(0).normal(size=(80, 3))
    run = labelproof.train(x, x[:, 0] > 0, net=module(), epochs=2, out=tmp_path)
    pd.testing.assert_frame_equal(
        labelproof.load(tmp_path, module=module()).predict(x), run.predict(x)
    )
    assert run.classes == (False, True)
    with pytest.raises(InputError, match="your own PyTorch module"):
        labelproof.load(tmp_path)
