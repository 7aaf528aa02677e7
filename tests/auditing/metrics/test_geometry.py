import numpy as np
import pytest
from scipy.spatial.distance import cdist

from labelproof.auditing.metrics.geometry import (
    describe_features,
    intrinsic_dimension,
    participation_ratio,
)
from labelproof.auditing.metrics.predictions import Predictions


def normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def described(correct, wrong, far):
    features = np.concatenate([correct, wrong])
    zeros = np.zeros(len(features), int)
    predictions = Predictions((np.arange(len(zeros)) >= len(correct)).astype(int), *[zeros] * 5)
    return describe_features(features, predictions, {"far": far}, 0)


@pytest.mark.parametrize(("n", "about"), [(20, 15), (50, 27), (200, 48), (5000, 63)])
def test_participation_ratio(n, about):
    h = normal(n, 64)
    variances = np.linalg.eigvalsh(np.cov(h.T))
    assert participation_ratio(h) == pytest.approx(
        variances.sum() ** 2 / (variances**2).sum(), 1e-5
    )
    assert participation_ratio(1e-30 * h) == pytest.approx(about, abs=1.5)


def test_intrinsic_dimension_of_a_plane_ignores_repeated_rows():
    h = normal(400, 2) @ normal(2, 30) + 100
    distances = np.sort(cdist(h, h))[:, 1:21]
    expected = 1 / np.log(distances[:, -1:] / distances[:, :-1]).mean()
    assert intrinsic_dimension(h) == pytest.approx(expected) == pytest.approx(2, abs=0.2)
    repeated = np.concatenate([h, h[:50], h[:50] + 1e-11, np.tile(h[0], (40, 1))])
    assert intrinsic_dimension(repeated) == pytest.approx(expected)


def test_identical_rows_have_no_dimension():
    same = np.full((50, 4), 0.1)
    assert participation_ratio(same) is intrinsic_dimension(same) is None
    summary, projection = described(same, same, same)
    assert projection is None
    assert "distinct rows" in summary["groups"]["wrong"]["intrinsic_dimension_reason"]


def test_a_small_group_does_not_look_collapsed_by_its_size_alone():
    summary, _ = described(normal(3000, 64), normal(50, 64, 1), normal(1000, 8, 2) @ normal(8, 64))
    assert summary["rows_per_draw"] == 50
    for figure in ("participation_ratio", "intrinsic_dimension"):
        correct, wrong, far = (group[figure] for group in summary["groups"].values())
        assert wrong == pytest.approx(correct, rel=0.15)
        assert far < correct / 2


@pytest.mark.parametrize(("pull", "drifts"), [(0, False), (2, True)])
def test_drift_stands_out_from_its_baseline_only_when_real(pull, drifts):
    home, away = 4 * np.eye(32)[:2]
    wrong = normal(80, 32, 1) + home + pull * away / 4
    summary, projection = described(normal(400, 32) + home, wrong, normal(200, 32, 2) + away)
    drift = summary["drift"]["far"]
    assert (drift["cosine"] > drift["baseline_interval"][1]) == drifts
    assert abs(drift["baseline"]) < 0.15
    centres = {name: points[:, 0].mean() for name, points in projection.points.items()}
    assert abs(centres["far"] - centres["correct"]) > abs(centres["wrong"] - centres["correct"])
