"""Each score against its formula, written out plainly, and the contract that all of them keep."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_outputs import made_outputs
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.covariance import LedoitWolf
from threadpoolctl import threadpool_limits

from labelproof._util.errors import InputWarning
from labelproof._util.neighbors import search
from labelproof.auditing.audit import audit_outputs
from labelproof.auditing.inputs.trusted import judged_right, trusted_rows
from labelproof.auditing.metrics.predictions import Predictions
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.score import Unavailable, scores
from labelproof.auditing.scores import softmax
from labelproof.auditing.scoring import score_sets

FIT, TEST = made_outputs(2400, seed=1), made_outputs(200, seed=2, shift=0.3)
W, B = FIT.weight, FIT.bias


def scored(name, test=TEST, fit=FIT):
    return scores[name].fit(fit)(test)


def of_logits(name, *rows):
    return scores[name]()(Outputs(np.array(rows, float)))


def normalised(h):
    return h / np.maximum(np.linalg.norm(h, axis=1, keepdims=True), 1e-12)


def energy(h):
    return -special.logsumexp(h @ W.T + B, axis=1)


def squared_distances(h, rows, y):
    means = np.array([rows[y == k].mean(axis=0) for k in np.unique(y)])
    covariance = np.cov((rows - means[y]).T, bias=True)
    covariance += 1e-6 * np.trace(covariance) / len(covariance) * np.eye(len(covariance))
    return cdist(h, means, "mahalanobis", VI=np.linalg.inv(covariance)).min(axis=1) ** 2


def shaped(h, pruned, form):
    kept = h.shape[1] - round(h.shape[1] * pruned)
    top = (np.argsort(np.argsort(-h, axis=1, kind="stable"), axis=1) < kept).astype(float)
    total = h.sum(axis=1, keepdims=True)
    gain = np.exp(total / (h * top).sum(axis=1, keepdims=True))
    return energy({"b": top * total / kept, "s": top * h * gain, "scale": h * gain}[form])


def vim(h, z):
    origin = -np.linalg.pinv(W) @ B
    minor = np.linalg.svd(FIT.features - origin, full_matrices=False)[2][8:].T
    residual = np.linalg.norm((FIT.features - origin) @ minor, axis=1)
    alpha = FIT.logits.max(axis=1).mean() / residual.mean()
    return alpha * np.linalg.norm((h - origin) @ minor, axis=1) - special.logsumexp(z, axis=1)


def fdbd(h, z):
    distances = [
        np.mean([(row[top] - row[k]) / np.linalg.norm(W[top] - W[k]) for k in range(4) if k != top])
        for row, top in zip(z, z.argmax(axis=1), strict=True)
    ]
    return -np.array(distances) / np.linalg.norm(h - FIT.features.mean(axis=0), axis=1)


def nnguide(h, z):
    bank = normalised(FIT.features) * special.logsumexp(FIT.logits, axis=1)[:, None]
    guidance = np.sort(normalised(h) @ bank.T, axis=1)[:, -10:].mean(axis=1)
    return -guidance * special.logsumexp(z, axis=1)


def probs(z):
    return special.softmax(z, axis=1)


FORMULAS = {
    "energy": lambda h, z: -special.logsumexp(z, axis=1),
    "msp": lambda h, z: -special.logit(probs(z).max(axis=1)),
    "temperature_msp": lambda h, z: -special.logit(probs(z / 1000).max(axis=1)),
    "maxlogit": lambda h, z: -z.max(axis=1),
    "margin": lambda h, z: np.sort(z)[:, -2] - np.sort(z)[:, -1],
    "entropy": lambda h, z: stats.entropy(probs(z), axis=1),
    "gen": lambda h, z: (np.sort(probs(z) * (1 - probs(z)))[:, -100:] ** 0.1).sum(axis=1),
    "mahalanobis": lambda h, z: squared_distances(h, FIT.features, FIT.y),
    "mahalanobis++": lambda h, z: squared_distances(normalised(h), normalised(FIT.features), FIT.y),
    "relative_mahalanobis": lambda h, z: (
        squared_distances(h, FIT.features, FIT.y) - squared_distances(h, FIT.features, 0 * FIT.y)
    ),
    "knn": lambda h, z: np.sort(cdist(normalised(h), normalised(FIT.features)))[:, 49],
    "react": lambda h, z: energy(np.minimum(h, np.percentile(FIT.features, 90))),
    "vim": vim,
    "ash_b": lambda h, z: shaped(h, 0.9, "b"),
    "ash_s": lambda h, z: shaped(h, 0.65, "s"),
    "scale": lambda h, z: shaped(h, 0.85, "scale"),
    "fdbd": fdbd,
    "nnguide": nnguide,
}


@pytest.mark.parametrize("name", scores)
class TestEveryScore:
    def test_matches_its_formula(self, name):
        expected = FORMULAS[name](TEST.features, TEST.logits)
        assert scored(name) == pytest.approx(expected, rel=1e-6, abs=1e-9)

    def test_a_saved_score_gives_one_row_what_it_gave_the_batch(self, name):
        fitted = scores[name].fit(FIT)
        state = fitted.state()
        assert all(isinstance(value, np.ndarray | int | float) for value in state.values())
        row = replace(TEST, logits=TEST.logits[7:8], features=TEST.features[7:8])
        assert scores[name](**state)(row) == pytest.approx(fitted(TEST)[7:8], rel=1e-12)

    @pytest.mark.parametrize("dtype", [np.float16, np.float32])
    def test_gives_float64_and_leaves_read_only_input_alone(self, name, dtype):
        narrow = {key: getattr(TEST, key).astype(dtype) for key in ("logits", "features")}
        for values in narrow.values():
            values.flags.writeable = False
        wide = {key: values.astype(float) for key, values in narrow.items()}
        result = scored(name, replace(TEST, **narrow))
        assert result.dtype == np.float64
        assert result == pytest.approx(scored(name, replace(TEST, **wide)), abs=1e-12)

    def test_is_larger_for_novel_rows(self, name):
        h = 2 + 2.5 * np.random.default_rng(0).normal(size=(300, 16)) @ (
            np.eye(16) - np.linalg.pinv(W) @ W
        )
        h = np.maximum(h, 0)
        novel = replace(TEST, features=h, logits=h @ W.T + B)
        assert np.median(scored(name, novel)) > np.median(scored(name, made_outputs(300, seed=3)))

    def test_is_left_out_exactly_when_a_need_is_unmet(self, name):
        values, unavailable = score_sets([name], {"test": Outputs(TEST.logits)}, None)
        assert (name in values) == (set(scores[name].needs) <= {"raw logits"})
        assert (name in unavailable) != (name in values)


def test_extreme_logits():
    row = [1000, 1000, -1000]
    expected = {"energy": -1000.693147, "margin": 0, "entropy": 0.693147, "gen": 1.741101}
    assert {name: of_logits(name, row)[0] for name in expected} == pytest.approx(expected, abs=1e-6)
    predictions = Predictions.of(Outputs(np.array([row], float), np.array([2])))
    assert (predictions.confidence[0], predictions.predicted[0]) == (0.5, 0)
    assert predictions.nll[0] == pytest.approx(2000.693147, abs=1e-6)


def test_saturated_rows_stay_apart():
    rows = [50, 0, 0], [60, 0, 0]
    assert softmax.confidence(Outputs(np.array(rows, float))).tolist() == [1, 1]
    assert of_logits("msp", *rows) == pytest.approx([-49.306853, -59.306853], abs=1e-6)
    assert of_logits("gen", *rows) == pytest.approx([0.020697, 0.007614], abs=1e-6)
    assert of_logits("entropy", *rows) == pytest.approx(
        [102 * np.exp(-50), 122 * np.exp(-60)], rel=1e-9, abs=0
    )


@pytest.mark.filterwarnings("error")
def test_a_gap_of_a_thousand_warns_of_nothing():
    row = [1000, 0, -1000]
    assert [of_logits(name, row)[0] for name in ("entropy", "msp", "gen")] == pytest.approx(
        [0, -1000, 0]
    )


def test_gen_keeps_the_hundred_largest_probabilities():
    z = np.random.default_rng(0).normal(size=(5, 150))
    assert of_logits("gen", *z) == pytest.approx(FORMULAS["gen"](None, z))


@given(st.lists(st.integers(-3, 3), min_size=2, max_size=9), st.randoms())
def test_rows_with_the_same_logits_in_another_order_are_tied(row, random):
    logits = np.array([row, random.sample(row, len(row))]) / 3
    values, _ = score_sets(["energy", "margin", "entropy", "gen"], {"": Outputs(logits + 9)}, None)
    assert all(first == second for first, second in values.values())


@pytest.mark.parametrize("name", ["mahalanobis", "mahalanobis++", "relative_mahalanobis", "knn"])
@pytest.mark.parametrize("rows", [12, 400])
def test_ranking_survives_any_scale_a_constant_column_and_few_rows(name, rows):
    def at(scale):
        def changed(h):
            return scale * np.column_stack([h, np.ones(len(h))])

        fit = Outputs(FIT.logits[:rows], np.arange(rows) % 4, changed(FIT.features[:rows]))
        return scored(name, replace(TEST, features=changed(TEST.features)), fit)

    assert np.isfinite(at(1)).all()
    assert (
        np.argsort(at(1e-4)).tolist() == np.argsort(at(1)).tolist() == np.argsort(at(1e4)).tolist()
    )


def test_few_fit_rows_get_ledoit_and_wolfs_covariance():
    h, y = FIT.features[:40], FIT.y[:40]
    means = np.array([h[y == k].mean(axis=0) for k in range(4)])
    precision = LedoitWolf(assume_centered=True).fit(h - means[y]).precision_
    expected = cdist(TEST.features, means, "mahalanobis", VI=precision).min(axis=1) ** 2
    assert scored("mahalanobis", fit=Outputs(FIT.logits[:40], y, h)) == pytest.approx(
        expected, 1e-5
    )


def test_empty_and_one_row_classes_are_named():
    y = np.append(FIT.y[:-1] % 2, 3)
    with pytest.warns(InputWarning, match="'2', '3' have under two fit rows"):
        audit = audit_outputs(
            replace(TEST, y=None),
            near={},
            far={"fit": FIT},
            fit=replace(FIT, y=y),
            scores=["mahalanobis"],
            quick=True,
        )
    assert audit.values["mahalanobis"][-1] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("mahalanobis", {"features": 0.1 * np.eye(16)[FIT.y]}, "do not vary"),
        ("react", {"features": -FIT.features}, "90th percentile"),
        ("vim", {"features": FIT.features[:, :3] @ np.ones((3, 16))}, "span"),
        ("vim", {"logits": FIT.logits - 100}, "not positive"),
    ],
)
def test_degenerate_fits_are_refused(name, change, cause):
    with pytest.raises(Unavailable, match=cause):
        scores[name].fit(replace(FIT, **change))


@pytest.mark.parametrize(
    ("name", "pruned", "form"),
    [("ash_b", 0.9, "b"), ("ash_s", 0.65, "s"), ("scale", 0.85, "scale")],
)
def test_shaping_with_ties_zeros_and_signs(name, pruned, form):
    h = np.round(TEST.features)
    assert scored(name, replace(TEST, features=h)) == pytest.approx(shaped(h, pruned, form))
    assert scored(name, replace(TEST, features=0 * h)) == pytest.approx(energy(0 * h))
    with pytest.raises(Unavailable, match="never negative"):
        scored(name, replace(TEST, features=h - 1))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_react_clips_many_narrow_floats_at_their_percentile(dtype):
    h = np.random.default_rng(0).random((10_000, 16)).astype(dtype)
    fitted = scores["react"].fit(Outputs(np.empty((len(h), 0)), features=h))
    assert fitted.ceiling == pytest.approx(np.percentile(h.astype(float), 90), rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["knn", "mahalanobis", "ash_s"])
def test_threads_change_no_score(name):
    many = made_outputs(1_100 if name == "knn" else 66_000, seed=4)
    with threadpool_limits(1):
        alone = scored(name, many)
    with threadpool_limits(2):
        np.testing.assert_allclose(scored(name, many), alone, rtol=1e-10)


def test_nnguide_warns_of_negative_energy_weights():
    with pytest.warns(InputWarning, match="2,400 of 2,400"):
        scores["nnguide"].fit(replace(FIT, logits=FIT.logits - 100))


@pytest.mark.parametrize("spread", [1, 1e-3, 0])
def test_knn_is_exact_for_collapsed_features_and_rows_of_zeros(spread):
    bank, h = 5 + spread * FIT.features, 5 + spread * TEST.features
    bank[:30], h[:3], h[3] = 0, 0, -h[3]
    found = scored("knn", replace(TEST, features=h), replace(FIT, features=bank))
    assert found == pytest.approx(np.sort(cdist(normalised(h), normalised(bank)))[:, 49], abs=1e-7)


@pytest.mark.parametrize(("rows", "k"), [(1, 1), (79, 1), (400, 10), (2400, 50)])
def test_knn_takes_fewer_neighbours_from_a_small_bank(rows, k):
    fit = Outputs(FIT.logits[:rows], features=FIT.features[:rows])
    expected = np.sort(cdist(normalised(TEST.features), normalised(fit.features)))[:, k - 1]
    assert scored("knn", fit=fit) == pytest.approx(expected, abs=1e-7)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_knn_never_holds_the_whole_distance_matrix(monkeypatch):
    monkeypatch.setattr(search, "BLOCK_SIZE", 100_000)
    many = made_outputs(12_000, seed=4)
    assert peak_bytes(lambda: scored("knn", many)) < 12_000 * 2400 * 4 / 8


@pytest.mark.slow
def test_wide_logits_are_scored_in_blocks():
    logits = np.random.default_rng(0).standard_normal((4000, 1000), np.float32)
    sets = {"": Outputs(logits)}
    assert peak_bytes(lambda: score_sets(list(scores), sets, None)) < logits.nbytes / 3


def test_untrusted_rows_are_left_out_of_mahalanobis_only():
    trusted = np.arange(len(FIT)) % 3 > 0
    kept = Outputs(FIT.logits[trusted], FIT.y[trusted], FIT.features[trusted])
    for fit in replace(FIT, trusted=trusted), replace(FIT, y=np.where(trusted, FIT.y, -1)):
        assert scored("mahalanobis", fit=fit) == pytest.approx(scored("mahalanobis", fit=kept))
        assert np.array_equal(scored("knn", fit=fit), scored("knn"))


def test_a_class_with_too_few_trusted_rows_keeps_them_all():
    trusted = (FIT.y != 2) & (np.arange(len(FIT)) % 2 == 0)
    with pytest.warns(InputWarning, match="under 5 trusted.*'2'"):
        assert np.array_equal(trusted_rows(replace(FIT, trusted=trusted)), trusted | (FIT.y == 2))


@pytest.mark.slow
def test_flipped_labels_are_not_trusted():
    y = np.arange(300) % 3
    features = np.eye(3)[y] + 0.05 * np.random.default_rng(0).normal(size=(300, 3))
    flipped = np.arange(300) % 10 == 0
    assert np.array_equal(judged_right(features, (y + flipped) % 3), ~flipped)
