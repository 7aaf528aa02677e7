"""Answers, spot checks and the user's own files, from one run to the next."""

import numpy as np
import pandas as pd
import pytest
from made_tables import pets as pet_table
from reviewing import Pets, answer_spot_checks, answers_in, checked, opened

import labelproof
from labelproof import InputError
from labelproof.api.export import export

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]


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
    pets = Pets(tmp_path, 800, ids)
    first = type_answers(pets.run, pets.true, spot_checks)
    export(pets.run, pets.file.with_name("fixed.csv"))
    pets.file, pets.run = pets.file.with_name("fixed.csv"), tmp_path / "again"
    pets.check()
    second = type_answers(pets.run, pets.true, spot_checks)
    found = pets.check(corrections=pets.run)
    left = np.mean(found.labels.sort_values("row")["given"] != pets.true)
    low, high = found.summary["labels"]["noise_interval"]
    assert len(np.intersect1d(first, second)) < 30 and low <= left <= high


@pytest.mark.parametrize("table", [False, True])
def test_spot_checks_still_count_on_the_export_with_their_corrections(tmp_path, table):
    pets = Pets(tmp_path, 400)
    type_answers(pets.run, pets.true, spot_checks)
    source = pets.run / "labels.csv" if table else pets.run
    before = pets.check(corrections=source, out=tmp_path / "before").summary["labels"]
    export(pets.run, tmp_path / "fixed.csv")
    pets.file = tmp_path / "fixed.csv"
    after = pets.check(corrections=source, out=tmp_path / "after").summary["labels"]
    assert after["spot_checks"] == 100 and after["noise_interval"] == before["noise_interval"]


def test_each_label_has_its_own_rate_and_interval(tmp_path):
    table, true = pet_table(1500, flipped=0)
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
    pets = Pets(tmp_path, 400)
    session = opened(pets.run)
    answer_spot_checks(session, pets.true, 60)
    labels = pets.check(corrections=pets.run, out=tmp_path / "again").labels.sort_values("row")
    ranking, rest = session.queue().ranking, labels["corrected"].isna().to_numpy()
    assert ranking.p_wrong[rest] == pytest.approx(labels["p_wrong"][rest].to_numpy(), abs=0.005)


@pytest.mark.parametrize("used_once", [False, True])
def test_typed_answers_outlast_a_second_check(pets, tmp_path, used_once):
    rows = type_answers(pets.run, pets.true, lambda labels: labels["suspect"])
    if used_once:
        pets.check(corrections=pets.run)
    notes = pets.check().summary["notes"]
    assert any("did not use them" in note for note in notes)
    assert answers_in(pets.run) == dict(zip(rows, pets.true[rows], strict=True))
    export(pets.run, tmp_path / "fixed.csv")
    assert (pd.read_csv(tmp_path / "fixed.csv")["species"][rows] == pets.true[rows]).all()


@pytest.mark.parametrize("whole", [True, False])
def test_a_row_added_on_top_moves_no_answer(tmp_path, whole):
    pets = Pets(tmp_path, ids=False)
    rows = type_answers(pets.run, pets.true, lambda labels: labels["suspect"])
    labels = pd.read_csv(pets.run / "labels.csv")
    (labels if whole else labels.dropna(subset="corrected")).to_csv(
        tmp_path / "mine.csv", index=False
    )
    pets.save(pd.concat([pets.table[:1].assign(weight=1.2345), pets.table]))
    found = pets.check(np.r_[0, :100], tmp_path / "again", corrections=tmp_path / "mine.csv")
    answers = found.labels.set_index("row")["corrected"].dropna()
    assert answers.to_dict() == dict(zip(rows + 1, pets.true[rows], strict=True))


def test_an_answer_whose_row_is_gone_from_moved_data_is_refused(tmp_path):
    pets = Pets(tmp_path, ids=False)
    type_answers(pets.run, pets.true, lambda labels: labels["row"] == 0)
    pets.save(pets.table[1:])
    with pytest.raises(InputError, match="have moved"):
        pets.check(slice(1, None), tmp_path / "again", corrections=pets.run / "labels.csv")


@pytest.mark.parametrize("name", ["report.html", "run.json", "labels.csv", "model.json"])
def test_a_users_own_file_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(InputError, match="is not labelproof's"):
        labelproof.check(pet_table()[0], label="species", id="id", out=tmp_path)
    assert (tmp_path / name).read_text() == '{"mine": 1}'


def test_exporting_a_copy_does_not_replace_the_source(pets, tmp_path):
    type_answers(pets.run, pets.true, lambda labels: labels["suspect"])
    (tmp_path / "copy.csv").write_bytes(content := pets.file.read_bytes())
    with pytest.raises(InputError, match="would replace the input"):
        export(pets.run, pets.file, tmp_path / "copy.csv")
    assert pets.file.read_bytes() == content


@pytest.mark.parametrize("table", [False, True])
def test_a_sample_whose_wrong_rows_were_dropped_and_exported_no_longer_counts(tmp_path, table):
    pets = Pets(tmp_path, 400)
    type_answers(pets.run, pets.true, spot_checks)
    labels = pd.read_csv(pets.run / "labels.csv")
    wrong = spot_checks(labels) & (labels["corrected"] != labels["given"])
    marked = labels.assign(corrected=labels["corrected"].mask(wrong), drop=np.where(wrong, "x", ""))
    marked.to_csv(pets.run / "labels.csv", index=False)
    export(pets.run, tmp_path / "fixed.csv")
    pets.file, kept = tmp_path / "fixed.csv", np.setdiff1d(range(400), labels["row"][wrong])
    source = pets.run / "labels.csv" if table else pets.run
    found = pets.check(kept, tmp_path / "again", corrections=source)
    assert found.summary["labels"]["noise_rate"] is None


def test_spot_checks_outlast_a_run_on_grown_data_that_did_not_use_them(tmp_path):
    pets = Pets(tmp_path, 400)
    first = type_answers(pets.run, pets.true, spot_checks)
    pets.save(pd.concat([pets.table, pets.table[:1].assign(id="new", weight=1.2345)]))
    labels = pets.check(np.r_[:400, 0]).labels
    assert np.isin(first, labels["row"][labels["spot_check"] <= 101]).all()


def test_answers_about_one_column_do_not_reach_another(tmp_path):
    pets = Pets(tmp_path, change=lambda table: table.assign(kind=table["species"].str[0]))
    type_answers(pets.run, pets.true, lambda labels: labels["row"] < 5)
    with pytest.raises(InputError, match="answers about the column 'species'"):
        checked(pets.file, pets.run, label="kind", id="id")


def test_corrections_from_elsewhere_last_only_for_their_run(pets):
    for row in 3, 4:
        pets.check(corrections=pd.DataFrame({"row": [row], "corrected": "cat"}))
    assert answers_in(pets.run) == {4: "cat"}
