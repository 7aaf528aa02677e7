"""`labelproof compare`."""

import json

import numpy as np
import pytest
from made_outputs import made_sets
from scipy import special, stats

import labelproof
from labelproof import InputError
from labelproof._util.errors import muted_notes
from labelproof.auditing.compare import bootstrap
from labelproof.auditing.compare.bootstrap import WeightedAudit
from labelproof.auditing.compare.comparison import pareto_front

pytestmark = pytest.mark.filterwarnings("ignore::labelproof.InputWarning")


def audited(blur=0.0, change=lambda sets: {}):
    sets = made_sets(600, blur=blur) | {"fit": None}
    for arrays in (sets["test"], *sets["near"].values(), *sets["far"].values()):
        del arrays["features"]
        arrays["logits"] = arrays["logits"].round(1)  # for ties
    with muted_notes():
        return labelproof.audit(**sets | change(sets), scores="msp,margin")


GOOD, FAIR, POOR = audited(), audited(0.3), audited(0.8)


@pytest.fixture(autouse=True)
def _fewer_draws(monkeypatch):
    monkeypatch.setattr(bootstrap, "DRAWS", 60)


@pytest.mark.slow
def test_the_command_compares_folders_of_one_name(cli, tmp_path):
    folders = [tmp_path / name / "audit" for name in ("=poor", "<b>", "good")]
    for folder, result in zip(folders, (POOR, FAIR, GOOD), strict=True):
        folder.mkdir(parents=True)
        result.save(folder)
    done = cli("compare", *folders, "--out", tmp_path / "out")
    assert done.status == 0, done.err
    saved = json.loads((tmp_path / "out" / "compare.json").read_text(encoding="utf-8"))
    assert list(saved["models"]) == ["=poor/audit", "<b>/audit", "good/audit"]
    assert saved["pareto"] == ["good/audit"]
    assert "Accuracy: good/audit leads" in done.out
    assert "'=poor/audit" in (tmp_path / "out" / "models.csv").read_text()
    assert "<b>/audit" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "would be replaced" in cli("compare", *folders, "--out", folders[0]).refusal
    assert "at least two" in cli("compare", folders[0], "--out", tmp_path / "x").refusal
    assert "does not exist" in cli("compare", folders[0], tmp_path, "--out", tmp_path / "x").refusal
    assert (
        "lack the score"
        in cli("compare", *folders, "--score", "knn", "--out", tmp_path / "x").refusal
    )


def test_tables_agree_with_the_audits():
    result = labelproof.compare({"poor": POOR, "fair": FAIR, "good": GOOD}, score="margin")
    areas = [one.scores.loc["margin", "far_auroc"] for one in (POOR, FAIR, GOOD)]
    assert (
        result.models["far_auroc"].tolist()
        == result.rankings.loc["far", "margin"].tolist()
        == areas
    )
    gains = result.differences.query("before == 'poor' and after == 'good'").set_index("figure")
    assert gains.loc["far_auroc", "difference"] == pytest.approx(areas[2] - areas[0])
    row = result.correlations.query("first == 'accuracy' and second == 'far_auroc'").iloc[0]
    assert row["spearman"] == stats.spearmanr(result.models["accuracy"], areas).statistic
    shared = result.shared_errors.iloc[0]
    table = stats.contingency.crosstab(POOR.predictions.wrong, FAIR.predictions.wrong).count
    assert shared["shared"] == table[1, 1]
    assert shared["lift"] == pytest.approx(
        table[1, 1] / stats.contingency.expected_freq(table)[1, 1]
    )
    assert shared["p_value"] == pytest.approx(stats.fisher_exact(table, "greater").pvalue, abs=0)
    assert "poor" in repr(result)


def test_a_weighted_draw_equals_a_fresh_audit_of_the_drawn_rows():
    rng, counts = np.random.default_rng(0), {}

    def redraw(name, arrays):
        drawn = rng.integers(len(arrays["y"]), size=len(arrays["y"]))
        counts[name] = np.bincount(drawn, minlength=len(drawn)).astype(float)
        return arrays["logits"][drawn], arrays["y"][drawn]

    def redrawn(sets):
        ood = {
            kind: {k: redraw(k, one) for k, one in sets[kind].items()} for kind in ("near", "far")
        }
        return ood | {"test": redraw("test", sets["test"])}

    fresh = audited(0.3, redrawn).summary
    diagnosis = fresh["collapse"]["far"]
    expected = fresh | diagnosis
    expected |= {
        f"{kind}_fpr95": fresh["scores"]["energy"][kind]["fpr95"] for kind in ("near", "far")
    }
    expected |= {f"{g}_{k}": v for g, one in diagnosis["groups"].items() for k, v in one.items()}
    found = WeightedAudit(FAIR, "energy").metrics(counts["test"], counts)
    assert len(found) == 18
    assert found == pytest.approx({key: expected[key] for key in found})


def test_pairing_sharpens_the_interval_and_a_model_never_differs_from_itself():
    gain = labelproof.compare(GOOD, audited(0.05)).differences.set_index("figure").loc["accuracy"]
    assert 0 < gain["high"] - gain["low"] < np.ptp(GOOD.summary["accuracy_interval"]) * 0.7
    same = labelproof.compare([FAIR, FAIR]).differences
    assert not same[["difference", "low", "high"]].to_numpy().any()


def with_ids(start):
    return lambda sets: {"test": sets["test"] | {"ids": np.arange(start, start + 600)}}


def reversed_rows(sets):
    return {"test": (sets["test"]["logits"][::-1], sets["test"]["y"][::-1])}


@pytest.mark.parametrize(
    ("change", "cause", "can_be_vouched_for"),
    [
        (lambda s: {"test": (s["test"]["logits"][1:], s["test"]["y"][1:])}, "600 and 599", False),
        (reversed_rows, "test labels differ", False),
        (lambda s: {"near": None}, "near sets are 'cousins' and none", False),
        (lambda s: {"near": {"cousins": s["far"]["static"]}}, "has 300 and 200 rows", False),
        (lambda s: {"near": {"uncles": s["near"]["cousins"]}}, "NAME=PATH", True),
        (with_ids(1), "inputs of the test set differ", True),
    ],
)
def test_audits_of_different_rows_are_refused(change, cause, can_be_vouched_for):
    audits = audited(0, with_ids(0)), audited(0, change)
    with pytest.raises(InputError, match=f"different rows.*{cause}"):
        labelproof.compare(*audits)
    if can_be_vouched_for:
        assert not labelproof.compare(*audits, same_rows=True).differences["difference"].any()
    else:
        with pytest.raises(InputError, match=cause):
            labelproof.compare(*audits, same_rows=True)


def test_sets_pair_in_any_order():
    turned = audited(0, lambda sets: {"far": dict(reversed(sets["far"].items()))})
    result = labelproof.compare(GOOD, turned)
    assert not result.differences[["difference", "low", "high"]].to_numpy().any()


def test_probabilities_are_compared_with_logits_by_msp():
    def as_probs(sets):
        return {
            "test": {
                "probs": special.softmax(sets["test"]["logits"], axis=1),
                "y": sets["test"]["y"],
            }
        }

    assert labelproof.compare(GOOD, audited(0.3, as_probs)).summary["score"] == "msp"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("y", [None, [0, 1, 0], [0, 1, 1]])
@pytest.mark.parametrize("near", [None, [[0.1, 0.2]]])
@pytest.mark.slow
def test_tiny_audits_without_labels_mistakes_or_sets(y, near, tmp_path):
    logits = np.array([[2, 0], [0, 3], [1, 0.5]])
    audits = [labelproof.audit((scale * logits, y), near=near) for scale in (1, 2, 3)]
    labelproof.compare(audits, out=tmp_path)
    assert "None" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_bare_outputs_are_audited_on_the_way():
    tests = [made_sets(600, blur=blur)["test"] for blur in (0.8, 0)]
    assert labelproof.compare(tests).differences.set_index("figure").loc["accuracy", "low"] > 0


def test_the_pareto_front_keeps_ties_and_trade_offs():
    points = {"a": (1, 3), "b": (3, 1), "twin": (3, 1), "beaten": (1, 2), "middle": (2, 2)}
    models = {name: {"x": x, "y": y} for name, (x, y) in points.items()}
    assert pareto_front(models, "x", "y") == ["a", "b", "twin", "middle"]
