import json

import numpy as np
import pandas as pd
import pytest
from made_tables import pets
from PIL import Image
from sklearn.metrics import f1_score

import labelproof
from labelproof import InputError, InputWarning
from labelproof.model.settings import Settings
from labelproof.model.split import split_rows

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::labelproof.InputWarning")]
QUICK = {"epochs": 6, "rehearsal": False}


def blobs(counts, seed=0, width=6):
    y = np.repeat(np.arange(len(counts)), counts)
    random = np.random.default_rng(seed)
    return 5 * np.random.default_rng(9).normal(size=(len(counts), width))[y] + random.normal(
        size=(len(y), width)
    ), y


def test_a_run_writes_the_contracts_files(trained):
    _, folder = trained
    names = {path.name for path in folder.iterdir()}
    assert {"model.safetensors", "model.json", "labels.csv", "audit.json", "report.html"} <= names
    formats = {path.name: json.loads(path.read_bytes())["format"] for path in folder.glob("*.json")}
    assert formats == {"model.json": 2, "run.json": 1, "audit.json": 1}
    columns = pd.read_csv(folder / "labels.csv").columns.tolist()
    assert columns[:7] == ["row", "id", "given", "suggested", "p_wrong", "suspect", "corrected"]


def test_suspects_are_the_wrong_rows_under_their_own_ids(trained):
    table, true = pets()
    labels = pd.read_csv(trained[1] / "labels.csv")
    assert labels["p_wrong"].is_monotonic_decreasing
    labels = labels.set_index("row").sort_index()
    assert labels["id"].tolist() == table["id"].tolist()
    assert labels["given"].tolist() == table["species"].tolist()
    assert f1_score(table["species"] != true, labels["suspect"]) > 0.95
    assert "id" not in trained[0].model.schema.features


def test_without_a_test_set_the_report_says_that_the_labels_are_noisy(trained):
    run, folder = trained
    assert run.audit.summary["noisy_labels"]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "not its true accuracy" in page and "rehearsal" in page
    assert run.audit.summary["scores"]["energy"]["far"]["auroc"] is None


def test_the_same_seed_gives_the_same_files(trained, tmp_path):
    first = trained[1]
    labelproof.train(first.parent / "pets.csv", label="species", id="id", out=tmp_path, epochs=12)
    for name in ("model.safetensors", "model.json", "labels.csv", "audit.json", "report.html"):
        assert (tmp_path / name).read_bytes() == (first / name).read_bytes()


@pytest.mark.usefixtures("small_forest")
def test_test_rows_ood_rows_and_true_labels_never_reach_the_model(tmp_path):
    x, y = blobs([60, 60, 60])
    for name, seed in ("a", 1), ("b", 2):
        random = np.random.default_rng(seed)
        np.savez(tmp_path / "data.npz", x=x, y=y, y_true=random.permutation(y))
        sets = {"test": blobs([20, 20, 20], seed), "far": random.normal(size=(30, 6))}
        labelproof.train(tmp_path / "data.npz", out=tmp_path / name, **sets, **QUICK)
    for name in ("model.safetensors", "model.json", "labels.csv"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_held_out_rows_are_disjoint_and_spare_rare_classes():
    y = np.repeat([0, 1, 2, -1], [500, 400, 3, 20])
    split = split_rows(y, np.arange(len(y)), y[:0], y[:0], Settings(), True, False)
    assert sorted(np.concatenate(list(vars(split).values()))) == list(range(903))
    assert {900, 901, 902} <= set(split.train)
    assert len(split.calibration) == len(split.validation) == 90


def test_a_class_of_one_row_keeps_its_column_and_is_noted():
    x, y = blobs([30, 30, 1])
    with pytest.warns(InputWarning, match="Rare classes.*'2'"):
        run = labelproof.train(x, y, **QUICK)
    assert run.predict_proba(x).columns.tolist() == [0, 1, 2]
    assert not run.labels["suspect"].any()


def test_many_tiny_classes_give_finite_output_and_name_those_not_judged():
    x, y = blobs([4] * 11 + [3])
    x[-3:] = x[[0, 10, 20]]
    with pytest.warns(InputWarning, match="'11'.* cannot be judged"):
        run = labelproof.train(x, y, epochs=6)
    assert np.isfinite(run.labels["p_wrong"]).all()
    assert np.isfinite(run.predict(x)[["confidence", "novelty"]]).all(axis=None)


def test_clean_imbalanced_rows_keep_their_minority():
    x, y = blobs([76, 25])
    run = labelproof.train(x, y, **QUICK)
    assert not run.labels["suspect"].any()
    assert (run.predict(x)["label"] == y).all()


def test_blank_labels_are_counted_and_given_a_suggestion():
    x, true = blobs([40, 40])
    y = [np.nan, *true[1:-1].tolist(), None]
    with pytest.warns(InputWarning, match="skips the 2 of 80 rows"):
        run = labelproof.train(x, y, **QUICK)
    assert run.classes == (0, 1)
    last = run.labels.tail(2).sort_values("row")
    assert last[["row", "suggested"]].to_numpy().tolist() == [[0, 0], [79, 1]]
    assert last["p_wrong"].isna().all() and not last["suspect"].any()


def test_added_noise_is_recorded_and_scored():
    run = labelproof.train(*blobs([80, 80, 80]), noise="sym:0.3", **QUICK)
    truth = run.summary["labels"]["against_true_labels"]
    assert truth["noise_rate"] == run.summary["added_noise"]["realised_rate"] > 0.1
    assert truth["f1"] > 0.95 and run.summary["true_accuracy"] == 1


def test_the_rehearsal_hides_classes_when_there_are_enough(trained):
    rehearsal = labelproof.train(*blobs([60] * 5), epochs=8).summary["rehearsal"]
    assert len(rehearsal["held_out_classes"]["classes"]) == 1
    assert rehearsal["held_out_classes"]["novelty_auroc"] > 0.9
    assert rehearsal["synthetic_outliers"]["novelty_auroc"] > 0.8
    assert trained[0].summary["rehearsal"]["held_out_classes"] is None


def test_an_image_folder_trains_and_shows_thumbnails(tmp_path, cli):
    random = np.random.default_rng(0)
    for number in range(60):
        channel, folder = (
            number % 2,
            tmp_path / "images" / ["red", "green"][(number + (number < 6)) % 2],
        )
        pixels = random.integers(0, 90, size=(12, 12, 3), dtype=np.uint8)
        pixels[..., channel] += 150
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    assert cli("train", tmp_path / "images", "--out", tmp_path / "run", "--epochs", 8).status == 0
    labels = pd.read_csv(tmp_path / "run" / "labels.csv")
    assert sorted(labels["id"][labels["suspect"]].str[-5:]) == [f"{n}.png" for n in range(6)]
    assert (tmp_path / "run" / "report.html").read_text().count('alt="Row ') == 6
    assert cli("predict", tmp_path / "run", folder, "--out", tmp_path / "p.csv").status == 0


def test_text_and_other_columns_combine():
    random = np.random.default_rng(0)
    topic, size = random.integers(2, size=(2, 240))
    words = [["goal", "match", "team", "league"], ["oven", "flour", "butter", "sugar"]]
    notes = [" ".join(random.choice([*words[one], "the", "a"], 8)) for one in topic]
    table = pd.DataFrame({"note": notes, "size": size + random.normal(0, 0.1, 240)})
    run = labelproof.train(table[:200], (2 * topic + size)[:200], text="note", **QUICK)
    assert np.mean(run.predict(table[200:])["label"] == (2 * topic + size)[200:]) > 0.9


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--label", "kind"], "kind"),
        (["--learner", "best"], "no learner named 'best'"),
        (["--net", "big"], "no net named 'big'"),
        (["--vmr", "-1"], "VMR"),
        (["--noise", "sym:20"], "rate from 0 to 1"),
        (["--reject-rate", "5"], "between 0 and 1"),
        (["--test", "missing.csv"], "missing.csv"),
        (["--device", "abacus"], "abacus"),
        (["--preset", "cifar10"], "published learners"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_earlier_run(trained, cli, flags, cause):
    folder = trained[1]
    before = {path: path.read_bytes() for path in folder.glob("[!.]*")}
    usual = [folder.parent / "pets.csv", "--label", "species", "--id", "id", "--out", folder]
    assert cause in cli("train", *usual, *flags).refusal
    assert {path: path.read_bytes() for path in folder.glob("[!.]*")} == before


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (np.eye(4), [1, 1, 1, 1], "one class"),
        (np.eye(4), [1, 2, 3, 4], "single row"),
        ([[0, 1], [np.inf, 0], [1, 1]], [0, 1, 0], r"x\[1, 0\] is inf"),
        (np.eye(4), [0, 1], "4"),
    ],
)
def test_unusable_arrays_are_refused(x, y, cause):
    with pytest.raises(InputError, match=f"(?i){cause}"):
        labelproof.train(np.array(x), y)


@pytest.mark.parametrize(
    ("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left on device"), 1)]
)
@pytest.mark.usefixtures("small_forest")
def test_an_interrupted_run_leaves_the_earlier_one_whole(trained, cli, monkeypatch, fault, status):
    def fail(*_):
        raise fault

    folder = trained[1]
    before = (folder / "model.safetensors").read_bytes()
    monkeypatch.setattr("labelproof.report.run.page.write_run_page", fail)
    usual = [folder.parent / "pets.csv", "--label", "species", "--id", "id", "--out", folder]
    finished = cli("train", *usual, "--epochs", 1)
    assert finished.status == status and "Earlier results are unchanged" in finished.err
    assert (folder / "model.safetensors").read_bytes() == before


def test_the_demo_runs_through_train(cli, tmp_path):
    finished = cli("demo", "--out", tmp_path)
    assert finished.status == 0 and str(tmp_path / "report.html") in finished.out
    audit = json.loads((tmp_path / "audit.json").read_text())
    assert audit["accuracy"] > 0.93 and audit["scores"]["novelty"]["far"]["auroc"] > 0.95


@pytest.mark.parametrize("spread", [0, 1], ids=["nothing to learn", "learned"])
def test_a_model_that_predicts_one_class_says_so(spread, recwarn):
    x, y = blobs((90, 10))
    learner = labelproof.learners["ce"](judges_labels=False)
    labelproof.train(x if spread else np.arange(100.0)[:, None] % 2, y, learner=learner, **QUICK)
    said = [one for one in recwarn if "predicts one class, '0'," in str(one.message)]
    assert len(said) == 1 - spread
