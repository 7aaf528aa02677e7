"""`labelproof audit` on saved outputs."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from made_outputs import made_arrays, made_sets
from scipy import special
from sklearn.metrics import roc_auc_score

import labelproof
from labelproof import InputError, InputWarning
from labelproof.auditing.audit import audit_outputs
from labelproof.auditing.inputs.saved import read_saved
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.result import Audit
from labelproof.auditing.scores.neighbors import KNN
from labelproof.report.audit import figures
from labelproof.report.audit.page import findings, write_audit_page

pytestmark = pytest.mark.filterwarnings("ignore::labelproof.InputWarning")

SETS = made_sets()
TEST, FAR = SETS["test"], SETS["far"]["noise"]
LOGITS, Y = TEST["logits"], TEST["y"]
PROBS = special.softmax(LOGITS, axis=1)
NAMES = np.array(["été", "dog", "cat", "<b>"])


def area(inside, outside):
    return roc_auc_score(
        np.arange(len(inside) + len(outside)) >= len(inside), np.append(inside, outside)
    )


def energy(arrays):
    return -special.logsumexp(arrays["logits"], axis=1)


def changed(values, place, value):
    values = values.astype(float)
    values[place] = value
    return values


@pytest.fixture
def files(tmp_path):
    for name, arrays in {"test": TEST, "fit": SETS["fit"], **SETS["near"], **SETS["far"]}.items():
        np.savez(tmp_path / f"{name}.npz", **arrays)
    return lambda name: tmp_path / f"{name}.npz"


@pytest.mark.slow
def test_the_command_writes_the_promised_fields(cli, files, tmp_path, page_faults):
    done = cli(
        *("audit", "--test", files("test"), "--fit", files("fit"), "--near", files("cousins")),
        *("--far", files("noise"), "--far", f"<i>_tv={files('static')}", "--out", tmp_path / "out"),
    )
    assert done.status == 0, done.err
    saved = json.loads((tmp_path / "out" / "audit.json").read_text(encoding="utf-8"))
    assert (saved["format"], saved["primary"]) == (1, "energy")
    assert saved["accuracy"] == np.mean(LOGITS.argmax(axis=1) == Y)
    assert all(
        saved[f"{k}_interval"][0] < saved[k] < saved[f"{k}_interval"][1]
        for k in ("accuracy", "ece", "nll")
    )
    assert set(saved["unavailable"]) == {"odin", "novelty"}
    far = [energy(one) for one in SETS["far"].values()]
    found = saved["scores"]["energy"]
    assert found["far"]["auroc"] == pytest.approx(np.mean([area(energy(TEST), one) for one in far]))
    assert found["sets"]["<i>_tv"]["auroc"] == pytest.approx(area(energy(TEST), far[1]))
    mistakes = energy(TEST)[LOGITS.argmax(axis=1) != Y]
    assert found["wrong_vs_far_auroc"] == pytest.approx(area(mistakes, np.concatenate(far)))
    assert saved["verdict"]["text"] in done.out
    assert len(pd.read_csv(tmp_path / "out" / "scores.csv")) == 3 * len(saved["scores"])
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 5
    assert "&lt;i&gt;_tv" in page and "<i>" not in page
    assert page_faults(tmp_path / "out" / "report.html") == []


@pytest.mark.slow
def test_a_comparisons_page_is_sound_too(tmp_path, page_faults, monkeypatch):
    monkeypatch.setattr("labelproof.auditing.compare.bootstrap.DRAWS", 20)
    audits = [labelproof.audit((k * LOGITS, Y), far=FAR, scores="msp") for k in (1, 2, 3)]
    labelproof.compare(dict(zip(["a", "<b>", "long " * 20], audits, strict=True)), out=tmp_path)
    assert page_faults(tmp_path / "report.html") == []


@pytest.mark.slow
def test_saved_outputs_never_import_torch(files):
    code = (
        "import sys, labelproof; test, far, fit = sys.argv[1:]\n"
        "labelproof.audit(test, far=far, fit=fit)\n"
        "import labelproof.api.compare, labelproof.report.compare.page, labelproof.cli.app\n"
        "sys.exit('torch' in sys.modules)"
    )
    arguments = [files("test"), files("noise"), files("fit")]
    assert subprocess.run([sys.executable, "-c", code, *arguments], check=False).returncode == 0


def test_tables_and_reloading(tmp_path):
    result = labelproof.audit(**SETS, classes=NAMES, scores="KNN, msp")
    assert list(result.scores.index) == ["energy", "knn", "msp"]
    rows = result.rows
    assert rows["label"][:300].tolist() == NAMES[Y].tolist()
    assert rows[rows["set"] == "noise"]["energy"].to_numpy() == pytest.approx(energy(FAR))
    groups = result.groups.query("against == 'far'").set_index("group")["rows"]
    assert (
        rows["group"].replace("far", "ood").value_counts()[groups.index].tolist() == groups.tolist()
    )
    assert result.verdict in repr(result)
    result.save(tmp_path)
    assert Audit.load(tmp_path).summary == result.summary
    pd.testing.assert_frame_equal(Audit.load(tmp_path).rows, rows)


def test_the_seed_fixes_everything_and_other_sets_change_no_score():
    sets = SETS | {"near": None, "far": {"noise": FAR}}
    whole = labelproof.audit(**sets)
    assert labelproof.audit(**sets).summary == whole.summary
    other = labelproof.audit(made_arrays(40, seed=8), far=FAR, fit=SETS["fit"])
    for name in whole.values:
        assert other.ood_scores(name)["far1"] == pytest.approx(whole.ood_scores(name)["noise"])


COLUMNS = [f"logit_{k}" for k in range(4)]
SAME_AS_CLEAN = {
    "a pair": (LOGITS, Y),
    "extended precision": (LOGITS.astype(np.longdouble), Y),
    "lists": (LOGITS.tolist(), Y.tolist()),
    "float labels in a column": {"logits": LOGITS, "y": Y[:, None].astype(np.float16)},
    "one-hot labels": {"logits": LOGITS, "y": np.eye(4)[Y]},
    "another name for y": {"logits": LOGITS, "labels": Y, "probs": PROBS},
    "true labels beside noisy ones": {"logits": LOGITS, "y": 0 * Y, "y_true": Y},
    "named classes": {"logits": LOGITS, "y": NAMES[Y], "classes": NAMES},
    "numbers beside names": {"logits": LOGITS, "y": Y, "classes": NAMES},
    "classes from 1": {"logits": LOGITS, "y": Y + 1, "classes": [1, 2, 3, 4]},
    "numbered columns": pd.DataFrame(LOGITS, columns=COLUMNS).assign(label=Y).iloc[:, ::-1],
    "class columns": pd.DataFrame(LOGITS, columns=NAMES).assign(y=NAMES[Y]),
    "prefixed class columns": pd.DataFrame(LOGITS, columns="logit_" + NAMES).assign(y=NAMES[Y]),
    "unnamed columns": (pd.DataFrame(LOGITS), pd.Series(Y, index=Y)),
}


@pytest.fixture(scope="module")
def clean():
    return labelproof.audit({"logits": LOGITS, "y": Y}, far=FAR, scores="msp")


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_other_forms_give_the_same_audit(form, clean):
    found = labelproof.audit(SAME_AS_CLEAN[form], far=FAR["logits"].tolist(), scores="msp")
    assert found.summary["scores"] == clean.summary["scores"]


def test_a_csv_file_of_outputs(tmp_path):
    table = pd.DataFrame(LOGITS, columns=COLUMNS).assign(label=Y)
    table.to_csv(tmp_path / "test.csv", sep=";")
    result = labelproof.audit(tmp_path / "test.csv")
    assert result.summary["nll"] == pytest.approx(labelproof.audit(TEST).summary["nll"])
    assert result.summary["notes"] == []


@pytest.mark.parametrize(
    ("columns", "labels", "y"),
    [
        ("logit_007,logit_NA,logit_True", ["True", "007", "NA", ""], [2, 0, 1, -1]),
        ("Logit Cat,Logit Dog,Logit Fox", ["fox", "cat.", "Dog", "NA"], [2, 0, 1, -1]),
        ("logit_0,logit_1,logit_2", ["2.0", "0", "TRUE", "NaN"], [2, 0, 1, -1]),
        ("1,2,3", ["3.0", "1.0", "2.0", ""], [2, 0, 1, -1]),
    ],
)
def test_a_files_labels_find_their_columns_and_its_ids_stay_text(columns, labels, y, tmp_path):
    ids, trusted = ["01", "1", "1.0", "NA"], ["TRUE", "false", "True", "True"]
    lines = [f"{','.join(cells)},0.5,2.5,-1" for cells in zip(ids, labels, trusted, strict=True)]
    (tmp_path / "fit.csv").write_text("\n".join([f"ID,y,trusted,{columns}", *lines]))
    found = read_saved(tmp_path / "fit.csv", "fit", "fit", None).outputs
    assert (found.y.tolist(), found.trusted.tolist()) == (y, [True, False, True, True])
    same = read_saved({"logits": found.logits, "ids": ids}, "fit", "fit", None).outputs
    assert found.digest == same.digest


def test_the_head_may_come_once_transposed_and_stand_in_for_the_fit_logits():
    test = {"logits": LOGITS, "y": Y, "features": TEST["features"][:, :, None, None]}
    far = FAR | {"weight": FAR["weight"].T, "y": np.full(3, 77)}
    fit = {key: SETS["fit"][key] for key in ("features", "y")}
    expected = labelproof.audit(TEST, far=FAR, fit=SETS["fit"]).scores
    pd.testing.assert_frame_equal(labelproof.audit(test, far=far, fit=fit).scores, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"logits": changed(LOGITS, (5, 2), np.nan)}, "logits holds NaN at row 5, column 2"),
        ({"features": changed(TEST["features"], 9, -np.inf)}, "features holds -inf at row 9"),
        ({"bias": changed(TEST["bias"], 1, np.nan)}, "bias holds NaN"),
        ({"logits": LOGITS[:0]}, r"logits has shape \(0, 4\)"),
        ({"logits": LOGITS.reshape(300, 2, 2)}, r"logits has shape \(300, 2, 2\)"),
        ({"logits": np.full((300, 4), "high")}, "logits is not an array of numbers"),
        ({"logits": None}, "no array named 'logits' or 'probs'"),
        ({"logits": None, "x": LOGITS}, "model="),
        ({"logits": None, "probs": changed(PROBS, 3, 0.175)}, "row 3 of probs sums to 0.7.*logits"),
        ({"logits": None, "probs": LOGITS}, "row 0 of probs holds.*as logits instead"),
        ({"y": Y[:-1]}, r"y has shape \(299,\).*300 rows"),
        ({"y": Y + 1}, "'4' in y are out of range.*subtract 1"),
        ({"y": Y - 2}, "'-2' in y are out of range"),
        ({"y": Y + 0.5}, "in y are out of range"),
        ({"y": NAMES[Y]}, "add `classes`"),
        ({"classes": NAMES[:3]}, "classes has 3.*4 columns"),
        ({"features": TEST["features"][1:]}, "features has 299 rows.*300"),
        ({"weight": TEST["weight"][:3]}, r"weight has shape \(3, 16\).*\(4, 16\)"),
        ({"bias": TEST["bias"][:3]}, r"bias \(3,\).*\(4,\)"),
        ({"odin": Y[:5]}, r"odin has shape \(5,\)"),
    ],
)
def test_faulty_arrays_are_named_with_the_cause(change, message):
    with pytest.raises(InputError, match=f"^test.*{message}"):
        labelproof.audit(TEST | change)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"far": {"odd": made_arrays(9, classes=3)}}, "odd has 3 classes.*4"),
        ({"fit": made_arrays(9, d=8)}, "fit has 8 features.*16"),
        ({"near": made_arrays(9, blur=1)}, "near1: weight differs"),
        ({"near": {"a": FAR}, "far": {"a": FAR}}, "both named 'a'"),
        ({"fit": FAR | {"trusted": FAR["y"]}}, "trusted must be true or false"),
        ({"scores": "energy,enrgy"}, "no score named 'enrgy'.*'mahalanobis'"),
        ({"far": pd.DataFrame({"age": [1], "label": [0]})}, "do not look like a model's outputs"),
        ({"far": pd.DataFrame({"age": [1], "pay": [9]})}, "do not look like a model's outputs"),
        ({"seed": -1}, "whole number from 0"),
        ({"far": object()}, "not saved outputs"),
    ],
)
def test_sets_that_do_not_belong_together_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        labelproof.audit(TEST, **arguments)


def test_a_refusal_names_the_file_and_keeps_earlier_results(cli, files, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "audit.json").write_text(earlier := '{"format": 1, "earlier": true}')
    np.savez(files("bad"), logits=changed(LOGITS, 0, np.nan))
    assert f"{files('bad')}: logits" in cli("audit", "--test", files("bad"), "--out", out).refusal
    assert "no file" in cli("audit", "--test", files("absent"), "--out", out).refusal
    (out / "model.json").touch()
    assert "holds a run" in cli("audit", "--test", files("test"), "--out", out).refusal
    assert (out / "audit.json").read_text() == earlier


@pytest.mark.parametrize(
    ("key", "convert"), [("probs", np.exp), ("logits", np.exp), ("logits", np.float32)]
)
def test_probabilities_are_never_put_through_a_second_softmax(key, convert):
    def given(arrays):
        return {key: convert(special.log_softmax(arrays["logits"], axis=1)), "y": arrays["y"]}

    result, raw = labelproof.audit(given(TEST), far=given(FAR)), labelproof.audit(TEST, far=FAR)
    assert result.summary["primary"] == "msp"
    assert all("before the softmax" in result.unavailable[name] for name in ("energy", "maxlogit"))
    assert [result.summary[k] for k in ("ece", "nll")] == pytest.approx(
        [raw.summary[k] for k in ("ece", "nll")]
    )
    pd.testing.assert_frame_equal(result.scores, raw.scores.loc[result.scores.index], atol=1e-4)
    notes = " ".join(result.summary["notes"])
    assert "MSP is the primary" in notes
    assert ("test: logits holds probabilities" in notes) == (key == "logits" and convert is np.exp)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_votes_keep_their_ties_in_any_float_type(dtype):
    rng = np.random.default_rng(0)
    inside, outside = (
        (rng.multinomial(10, chances, 200) / 10).astype(dtype)
        for chances in ([0.7, 0.1, 0.1, 0.1], [0.25] * 4)
    )
    result = labelproof.audit({"probs": inside}, far={"probs": outside})
    expected = area(-inside.max(axis=1), -outside.max(axis=1))
    assert result.scores.loc["msp", "far_auroc"] == pytest.approx(expected, abs=1e-12)


def test_given_probabilities_fall_in_their_own_bins():
    top = np.array([1 + 1e-7, 1, 0.95, 0.6, 0.62, 0.4])
    probs = np.column_stack([top, *[np.maximum(1 - top, 0) / 2] * 2])
    summary = labelproof.audit({"probs": probs, "y": [0, 1, 0, 0, 1, 2]}).summary
    assert summary["ece"] == pytest.approx(0.395)
    assert np.isfinite(summary["nll"])


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_one_logit_is_two_classes(shape):
    h = np.array([[3.0, 1], [-3, 1], [0.5, 2]])
    test = {"logits": h[:, 0].reshape(shape), "y": [True, False, False], "features": h}
    head = {"weight": [1, 0], "bias": 0}
    result = labelproof.audit(test | head, far=test, fit=test)
    assert result.summary["accuracy"] == 2 / 3
    assert result.id_scores("energy")[:2] == pytest.approx([-1.548587] * 2, abs=1e-6)
    assert "fdbd" in result.values
    for key in ("probs", "logits"):
        squashed = labelproof.audit({key: special.expit(test["logits"]), "y": test["y"]})
        assert squashed.summary["nll"] == pytest.approx(result.summary["nll"])
    with pytest.raises(InputError, match="-1 means no label"):
        labelproof.audit(test | {"y": [1, -1, -1]})


def test_an_empty_class_and_unlabelled_rows_are_noted():
    logits = np.eye(3)[[0, 0, 1, 0, 2, 2]] * 2
    with pytest.warns(InputWarning) as caught:
        result = labelproof.audit((logits, [0, 0, 1, 1, None, np.nan]), classes=["a", "b", "c"])
    assert result.summary["accuracy"] == 0.75
    assert [str(one.message) for one in caught] == result.summary["notes"]
    assert "2 rows" in result.summary["notes"][0] and "'c'" in result.summary["notes"][1]


@pytest.mark.parametrize(
    ("change", "name", "reason"),
    [
        ({"fit": None}, "knn", "fit="),
        ({"fit": SETS["fit"] | {"y": None, "y_true": SETS["fit"]["y"]}}, "mahalanobis", "labels"),
        ({"far": FAR["logits"]}, "mahalanobis", "not given for the set 'far1'"),
        ({"test": TEST | {"features": 2 * TEST["features"]}}, "react", "does not give the logits"),
        ({"test": TEST | {"odin": Y}}, "odin", "not given for the set 'cousins'"),
    ],
)
def test_a_score_that_cannot_be_computed_says_why(change, name, reason):
    result = labelproof.audit(**SETS | change, scores=[name])
    assert list(result.scores.index) == ["energy"]
    assert reason in result.unavailable[name]


def test_sigmoid_outputs_passed_as_logits_are_noted():
    assert "before the sigmoid" in labelproof.audit(special.expit(LOGITS)).summary["notes"][0]


def test_fitting_on_the_test_rows_is_noted():
    assert (
        "100% of the rows of test" in labelproof.audit(TEST, far=FAR, fit=TEST).summary["notes"][0]
    )


def test_noisy_fit_labels_are_voted_on():
    y = np.arange(600) % 4
    h = 5 * np.eye(4)[y] + np.random.default_rng(0).normal(size=(600, 4))

    def distances(labels, **options):
        fit = {"features": h[100:], "y": labels[100:]}
        test = {"logits": h[:100], "features": h[:100]}
        result = labelproof.audit(test, far=test, fit=fit, scores="mahalanobis", **options)
        return result.id_scores("mahalanobis"), result.summary["data"]["fit"]["trusted"]

    noisy = (y + (np.arange(600) % 5 == 0)) % 4
    (clean, _), (naive, _), (voted, kept) = (
        distances(y),
        distances(noisy),
        distances(noisy, noisy_fit=True),
    )
    assert kept == pytest.approx(400, abs=10)
    assert np.abs(voted - clean).mean() < np.abs(naive - clean).mean() / 3


def nulls_without_a_reason(content, path=""):
    if not isinstance(content, dict):
        return []
    bare = [
        f"{path}.{key}"
        for key, value in content.items()
        if value is None
        and not key.endswith("_interval")
        and key not in ("digest", "fit", "against")
        and not content.get("reason", content.get(f"{key}_reason"))
    ]
    return bare + [
        p for key, one in content.items() for p in nulls_without_a_reason(one, f"{path}.{key}")
    ]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("arguments", "level"),
    [
        ({"test": TEST}, "unknown"),
        ({"test": TEST | {"y": None}, "far": FAR}, "unknown"),
        ({"test": TEST | {"y": LOGITS.argmax(axis=1)}, "far": FAR}, "unknown"),
        ({"test": TEST | {"y": LOGITS.argmin(axis=1)}, "near": FAR["logits"] - 9}, "separate"),
        ({"test": (np.zeros((99, 4)), Y[:99]), "far": np.zeros((40, 4))}, "blind"),
        (dict.fromkeys(["test", "far", "fit"], made_arrays(1) | {"y": [0]}), "unclear"),
    ],
)
def test_sparse_audits_give_nulls_with_reasons_and_a_page(arguments, level, tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "figure_uri", lambda figure: "")  # drawn, but not rendered
    result = labelproof.audit(**arguments, scores="knn")
    result.save(tmp_path)
    write_audit_page(result, tmp_path / "report.html")
    assert result.summary["verdict"]["level"] == level
    assert nulls_without_a_reason(result.summary) == []
    assert "None" not in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("gap", "level"), [(0, "collapsed"), (0.55, "partial"), (2, "separate")])
def test_the_verdict_follows_how_novel_the_mistakes_look(gap, level):
    rng = np.random.default_rng(0)

    def logits(level):
        return rng.normal(level, size=1500)[:, None] + [1, 0]

    test = np.concatenate([logits(4), logits(gap)]), np.repeat([0, 1], 1500)
    verdict = labelproof.audit(test, far=logits(0), scores="energy").summary["verdict"]
    assert verdict["level"] == level
    assert any("retrain" in step for step in verdict["next"]) == (level != "separate")


def test_noisy_labels_and_a_models_own_scores_are_reported_as_such():
    test = Outputs(LOGITS, Y, model_scores={"novelty": np.zeros(300)})
    far = Outputs(FAR["logits"], model_scores={"novelty": np.ones(150)})
    summary = audit_outputs(
        test, near={}, far={"noise": far}, noisy_labels=True, quick=True
    ).summary
    text = " ".join(findings(summary))
    assert "not its true accuracy" in text
    assert "novelty score catches 100%" in text


def test_nothing_is_fitted_without_ood_sets(monkeypatch):
    monkeypatch.setattr(KNN, "fit", None)
    assert labelproof.audit(TEST, fit=SETS["fit"]).unavailable["knn"] == "No OOD set was given."
