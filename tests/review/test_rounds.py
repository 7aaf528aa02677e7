"""Answers, spot checks and the user's own files, from one run to the next."""

import numpy as np
import pandas as pd
import pytest
from made_tables import pets
from reviewing import Pets, answer_row, answers_in, checked, opened

import labelproof
from labelproof import InputError
from labelproof.api.export import export

pytestmark = pytest.mark.filterwarnings("ignore::labelproof.InputWarning")


def type_answers(run, true, chosen):
    labels = pd.read_csv(run / "labels.csv", dtype={"corrected": object})
    rows = chosen(labels)
    labels.loc[rows, "corrected"] = true[labels["row"][rows]]
    labels.to_csv(run / "labels.csv", index=False)
    return labels["row"][rows].to_numpy()


def spot_checks(labels):
    return labels["spot_check"] <= 100


@pytest.mark.parametrize("ids", [True, False])
def test_an_export_is_measured_on_a_new_sample(tmp_path, ids):
    data = Pets(tmp_path, 800, ids)
    first = type_answers(data.run, data.true, spot_checks)
    export(data.run, data.file.with_name("fixed.csv"))
    data.file, data.run = data.file.with_name("fixed.csv"), tmp_path / "again"
    data.check()
    second = type_answers(data.run, data.true, spot_checks)
    found = data.check(corrections=data.run)
    left = np.mean(found.labels.sort_values("row")["given"] != data.true)
    low, high = found.summary["labels"]["noise_interval"]
    assert len(np.intersect1d(first, second)) < 30 and low <= left <= high


@pytest.mark.parametrize("table", [False, True])
def test_spot_checks_still_count_on_the_export_with_their_corrections(tmp_path, table):
    data = Pets(tmp_path, 400)
    type_answers(data.run, data.true, spot_checks)
    source = data.run / "labels.csv" if table else data.run
    before = data.check(corrections=source, out=tmp_path / "before").summary["labels"]
    export(data.run, tmp_path / "fixed.csv")
    data.file = tmp_path / "fixed.csv"
    after = data.check(corrections=source, out=tmp_path / "after").summary["labels"]
    assert after["spot_checks"] == 100 and after["noise_interval"] == before["noise_interval"]


def test_each_label_has_its_own_rate_and_interval(tmp_path):
    table, true = pets(1500, flipped=0)
    table.loc[(true == "dog") & (np.arange(1500) % 2 == 0), "species"] = "cat"
    checked(table, tmp_path, label="species", id="id")
    type_answers(tmp_path, true, lambda labels: labels["spot_check"] <= 300)
    found = checked(table, tmp_path, label="species", id="id", corrections=tmp_path)
    labels = found.labels.sort_values("row", ignore_index=True)
    left = (labels["given"] != true).groupby(labels["original"]).mean()
    for name, one in found.summary["labels"]["by_class"].items():
        assert (
            one["noise_interval"][0] <= left[name] <= one["noise_interval"][1] < left[name] + 0.15
        )
        assert one["noise_rate"] == pytest.approx(left[name], abs=0.05)
    assert left["cat"] > 0.2 and "Wrong now" in (tmp_path / "report.html").read_text("utf-8")


def test_the_page_ranks_as_check_does(tmp_path):
    data = Pets(tmp_path, 400)
    session = opened(data.run)
    for row in session.data.spot_order[:60]:
        answer_row(session, row, data.true[row])
    session.refit()
    labels = data.check(corrections=data.run, out=tmp_path / "again").labels.sort_values("row")
    ranking, rest = session.queue().ranking, labels["corrected"].isna().to_numpy()
    assert ranking.p_wrong[rest] == pytest.approx(labels["p_wrong"][rest].to_numpy(), abs=0.005)


@pytest.mark.parametrize("used_once", [False, True])
def test_typed_answers_outlast_a_second_check(tmp_path, used_once):
    data = Pets(tmp_path)
    rows = type_answers(data.run, data.true, lambda labels: labels["suspect"])
    if used_once:
        data.check(corrections=data.run)
    notes = data.check().summary["notes"]
    assert any("did not use them" in note for note in notes)
    assert answers_in(data.run) == dict(zip(rows, data.true[rows], strict=True))
    export(data.run, tmp_path / "fixed.csv")
    assert (pd.read_csv(tmp_path / "fixed.csv")["species"][rows] == data.true[rows]).all()


@pytest.mark.parametrize("whole", [True, False])
def test_a_row_added_on_top_moves_no_answer(tmp_path, whole):
    data = Pets(tmp_path, ids=False)
    rows = type_answers(data.run, data.true, lambda labels: labels["suspect"])
    labels = pd.read_csv(data.run / "labels.csv")
    (labels if whole else labels.dropna(subset="corrected")).to_csv(
        tmp_path / "mine.csv", index=False
    )
    data.save(pd.concat([data.table[:1].assign(weight=1.2345), data.table]))
    found = data.check(np.r_[0, :100], tmp_path / "again", corrections=tmp_path / "mine.csv")
    answers = found.labels.set_index("row")["corrected"].dropna()
    assert answers.to_dict() == dict(zip(rows + 1, data.true[rows], strict=True))


def test_an_answer_whose_row_is_gone_from_moved_data_is_refused(tmp_path):
    data = Pets(tmp_path, ids=False)
    type_answers(data.run, data.true, lambda labels: labels["row"] == 0)
    data.save(data.table[1:])
    with pytest.raises(InputError, match="have moved"):
        data.check(slice(1, None), tmp_path / "again", corrections=data.run / "labels.csv")


@pytest.mark.parametrize("name", ["report.html", "run.json", "labels.csv", "model.json"])
def test_a_users_own_file_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(InputError, match="is not labelproof's"):
        labelproof.check(pets()[0], label="species", id="id", out=tmp_path)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_exporting_a_copy_does_not_replace_the_source(tmp_path):
    data = Pets(tmp_path)
    type_answers(data.run, data.true, lambda labels: labels["suspect"])
    (tmp_path / "copy.csv").write_bytes(content := data.file.read_bytes())
    with pytest.raises(InputError, match="would replace the input"):
        export(data.run, data.file, tmp_path / "copy.csv")
    assert data.file.read_bytes() == content


@pytest.mark.parametrize("table", [False, True])
def test_a_sample_whose_wrong_rows_were_dropped_and_exported_no_longer_counts(tmp_path, table):
    data = Pets(tmp_path, 400)
    type_answers(data.run, data.true, spot_checks)
    labels = pd.read_csv(data.run / "labels.csv")
    wrong = spot_checks(labels) & (labels["corrected"] != labels["given"])
    marked = labels.assign(corrected=labels["corrected"].mask(wrong), drop=np.where(wrong, "x", ""))
    marked.to_csv(data.run / "labels.csv", index=False)
    export(data.run, tmp_path / "fixed.csv")
    data.file, kept = tmp_path / "fixed.csv", np.setdiff1d(range(400), labels["row"][wrong])
    source = data.run / "labels.csv" if table else data.run
    found = data.check(kept, tmp_path / "again", corrections=source)
    assert found.summary["labels"]["noise_rate"] is None


def test_spot_checks_outlast_a_run_on_grown_data_that_did_not_use_them(tmp_path):
    data = Pets(tmp_path, 400)
    first = type_answers(data.run, data.true, spot_checks)
    data.save(pd.concat([data.table, data.table[:1].assign(id="new", weight=1.2345)]))
    labels = data.check(np.r_[:400, 0]).labels
    assert np.isin(first, labels["row"][labels["spot_check"] <= 101]).all()


def test_answers_about_one_column_do_not_reach_another(tmp_path):
    data = Pets(tmp_path, change=lambda table: table.assign(kind=table["species"].str[0]))
    type_answers(data.run, data.true, lambda labels: labels["row"] < 5)
    with pytest.raises(InputError, match="answers about the column 'species'"):
        checked(data.file, data.run, label="kind", id="id")


def test_corrections_from_elsewhere_last_only_for_their_run(tmp_path):
    data = Pets(tmp_path)
    for row in 3, 4:
        data.check(corrections=pd.DataFrame({"row": [row], "corrected": "cat"}))
    assert answers_in(data.run) == {4: "cat"}
