import numpy as np
import pandas as pd
import pytest
from PIL import Image

from labelproof import InputError, InputWarning, next_rows
from labelproof.active.picker import new_rows
from labelproof.active.round import strategies

every_strategy = pytest.mark.parametrize("strategy", sorted(strategies))


def pool(rows=90, labelled=15):
    rng = np.random.default_rng(0)
    kind = np.arange(rows) % 3
    x = rng.normal(size=(rows, 3)) + 5 * np.eye(3)[kind]
    table = pd.DataFrame(x.round(4), columns=["a", "b", "c"])
    table["truth"] = np.array(["cat", "dog", "été"])[kind]
    table["animal"] = table.truth.where(table.index < labelled)
    table["tag"] = [f"{number:04}" for number in rng.permutation(rows)]
    return table


def picks(table, n=6, **options):
    return next_rows(table, n, label="animal", id="tag", ignore="truth", **options)


def test_the_command_writes_what_python_returns(cli, tmp_path):
    table, file, out = pool(), tmp_path / "pool.csv", tmp_path / "next.csv"
    table.to_csv(file, index=False)
    roles = "--label", "animal", "--id", "tag", "--ignore", "truth"
    assert cli("next", file, *roles, "-n", 6, "--seed", 3, "--out", out).status == 0
    written = pd.read_csv(out, dtype={"id": str})
    assert written.columns.tolist() == ["row", "id", "score"]
    assert written.row.tolist() == picks(table, seed=3).row.tolist()
    assert written.id.tolist() == table.tag[written.row].tolist()


@every_strategy
def test_three_rounds_name_the_files_rows_and_never_a_labelled_one(strategy):
    table = pool(30, 6)
    for _ in range(3):
        found = picks(table, 8, strategy=strategy)
        assert found.score.is_monotonic_decreasing
        assert found.id.tolist() == table.tag[found.row].tolist()
        table.loc[found.row, "animal"] = table.truth[found.row]
    assert table.animal.notna().all()


@every_strategy
def test_a_blank_cell_is_the_mean_and_a_flag_for_every_strategy(strategy):
    table = pool(30, 6)
    table.loc[[2, 20], "a"] = np.nan
    a = ((table.a - table.a.mean()) / table.a.std(ddof=0)).fillna(0)
    others = (table[["b", "c"]] - table[["b", "c"]].mean()) / table[["b", "c"]].std(ddof=0)
    x = np.column_stack([a, table.a.isna(), others]).astype(np.float32)
    y = np.where(table.index < 6, table.index % 3, -1)
    assert set(picks(table, strategy=strategy).row) == set(new_rows(x, y, strategy, 6, 0).rows)


def test_with_one_class_seen_the_picks_are_random_and_the_user_is_told():
    table = pool()
    table["animal"] = table.animal.where(table.animal == "dog")
    with pytest.warns(InputWarning, match="only the class 'dog'.*random until two"):
        found = picks(table)
    assert found.equals(picks(table, strategy="random"))


@pytest.mark.parametrize("seed", range(3))
def test_with_no_labels_the_first_picks_reach_every_cluster(seed):
    table = pool(labelled=0)
    with pytest.warns(InputWarning, match="no labels yet"):
        found = picks(table, 3, seed=seed)
    assert table.truth[found.row].nunique() == 3


def test_arrays_are_accepted_read_only_and_left_unchanged():
    table = pool()
    x, y = table[["a", "b", "c"]].to_numpy(np.float32), table.animal.to_numpy(object)
    before = x.copy()
    x.flags.writeable = y.flags.writeable = False
    assert next_rows((x, y), 5).row.min() >= 15
    np.testing.assert_array_equal(x, before)


def test_true_labels_do_not_steer_the_picks(tmp_path):
    table = pool()
    x, truth = table[["a", "b", "c"]].to_numpy(), np.arange(90) % 3
    y = np.where(np.arange(90) < 15, truth, -1)
    np.savez(tmp_path / "with.npz", x=x, y=y, y_true=truth)
    np.savez(tmp_path / "without.npz", x=x, y=y)
    with pytest.warns(InputWarning, match="-1 is read as unlabelled"):
        told, untold = (next_rows(tmp_path / name) for name in ("with.npz", "without.npz"))
    assert told.equals(untold)
    assert told.row.min() >= 15


def test_minus_one_in_an_array_gets_one_note(recwarn):
    y = np.r_[np.arange(10) % 3, np.full(30, -1)]
    assert next_rows((np.random.default_rng(0).normal(size=(40, 3)), y), 5).row.min() >= 10
    (note,) = [str(one.message) for one in recwarn if "-1" in str(one.message)]
    assert "read as unlabelled" in note


def test_labels_of_plus_and_minus_one_are_two_classes():
    with pytest.raises(InputError, match="no unlabelled rows"):
        next_rows((np.eye(4), [1, -1, 1, -1]))


def test_second_opinions_are_the_wrong_labels_first():
    table = pool(labelled=60)
    table.loc[[3, 30], "animal"] = "dog"
    found = picks(table, 5, second_opinions=True)
    assert set(found.row[:2]) == {3, 30}
    assert found.row.max() < 60
    assert (found.score > 0).tolist() == [True, True, False, False, False]


@pytest.mark.slow
def test_a_sample_of_many_labels_keeps_a_rare_class_and_judges_every_label(monkeypatch):
    monkeypatch.setattr("labelproof.active.picker.MOST_LABELS", 60)
    monkeypatch.setattr("labelproof.active.picker.MOST_LABELS_TO_CHOOSE_C", 20)
    table = pool(400, 300)
    table.loc[[3, 30, 90, 150], "animal"] = ["yak", "dog", "dog", "été"]
    assert picks(table).row.min() >= 300
    assert set(picks(table, 4, second_opinions=True).row) == {3, 30, 90, 150}


def test_asking_for_more_than_there_are_lists_them_all():
    with pytest.warns(InputWarning, match="only 4 unlabelled rows"):
        assert sorted(picks(pool(19), 50).row) == [15, 16, 17, 18]


def test_images_are_picked_as_thumbnails(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(12):
        Image.fromarray(rng.integers(255, size=(20, 20, 3), dtype=np.uint8)).save(
            tmp_path / f"{index}.png"
        )
    labels = ["a", "b", "a", "b", *[""] * 8]
    table = pd.DataFrame({"file": [f"{index}.png" for index in range(12)], "label": labels})
    table.to_csv(tmp_path / "images.csv", index=False)
    with pytest.warns(InputWarning, match="thumbnails"):
        assert next_rows(tmp_path / "images.csv", 3, label="label").row.min() >= 4


@pytest.mark.parametrize(
    "labelled, options, message",
    [
        (90, {}, "no unlabelled rows"),
        (1, {"second_opinions": True}, "two classes"),
        (15, {"strategy": "best"}, "no strategy named 'best'.*'margin'"),
        (15, {"strategy": "margin+vote"}, "second_opinions=True"),
        (15, {"n": 0}, "from 1"),
    ],
)
def test_bad_requests_are_refused(labelled, options, message):
    with pytest.raises(InputError, match=message):
        picks(pool(labelled=labelled), **options)


def test_the_data_is_never_overwritten(cli, tmp_path):
    file = tmp_path / "pool.csv"
    pool().to_csv(file, index=False)
    before = file.read_bytes()
    assert (
        "would replace the input" in cli("next", file, "--label", "animal", "--out", file).refusal
    )
    assert file.read_bytes() == before
