"""The contract that every strategy in the registry keeps, then each one against its definition."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import entropy

from labelproof.active.round import Round, highest, pick, strategies
from labelproof.active.solver.logistic import Logistic
from labelproof.active.strategies.baselines import closeness
from labelproof.active.strategies.covering import noise_estimate
from labelproof.active.strategies.steady import _Design

every_strategy = pytest.mark.parametrize("name", sorted(strategies))


def round_of(x, y, seed=0):
    """The first len(y) rows are labelled. Nothing in it can be written to."""
    x, y, rng = np.array(x, np.float32), np.array(y, int), np.random.default_rng(seed)
    labelled, candidates = np.arange(len(y)), rng.permutation(np.arange(len(y), len(x)))
    fit = Logistic(y.max() + 1, x.shape[1], 0).fit(x[labelled], y) if len(set(y)) > 1 else None
    for array in x, y, labelled, candidates:
        array.flags.writeable = False
    return Round(x, labelled, y, candidates, fit, rng)


def three_classes(rows=60, labelled=12, seed=0):
    y = np.arange(rows) % 3
    x = np.random.default_rng(seed).normal(size=(rows, 3)) + 2 * np.eye(3)[y]
    return round_of(x, y[:labelled], seed)


@every_strategy
@settings(max_examples=10)
@given(labelled=st.sampled_from([0, 1, 2, 7]), spare=st.integers(1, 25), n=st.integers(1, 30))
def test_picks_are_distinct_candidates_and_repeat_with_the_seed(name, labelled, spare, n):
    first, again = (pick(name, three_classes(labelled + spare, labelled), n) for _ in range(2))
    assert len(set(first.rows)) == len(first.rows) == len(first.scores) == min(n, spare)
    assert first.rows.min() >= labelled
    assert np.isfinite(first.scores).all()
    np.testing.assert_array_equal(first, again)


@every_strategy
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("positions", [[[0, 1], [1, 0]], [[0, 0], [0, 0]]])
@pytest.mark.parametrize("y", [[], [0, 1]])
def test_ten_candidates_at_two_positions_give_six_distinct_rows(name, positions, y):
    rows = pick(name, round_of(positions * 6, y), 6).rows
    assert len(set(rows)) == 6
    assert rows.min() >= len(y)


@pytest.mark.parametrize("name", ["steady", "cautious", "coverage", "badge", "kcenter"])
def test_a_batch_is_not_near_copies_of_one_hard_row(name):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    x = rng.normal(size=(300, 4)) + 1.5 * (2 * y[:, None] - 1) * [1, 0, 0, 0]
    hardest = pick("margin", round_of(x, y[:20]), 1).rows[0]
    state = round_of(np.vstack([x, x[hardest] + 1e-4 * rng.normal(size=(150, 4))]), y[:20])

    def copies(strategy):
        return np.sum(cdist(state.x[pick(strategy, state, 10).rows], x[[hardest]]) < 0.01)

    assert copies("margin") == 10
    assert copies(name) <= 1


@given(size=st.integers(5, 3000), n=st.integers(1, 5), levels=st.sampled_from([1, 7, 10**6]))
def test_highest_is_the_head_of_a_stable_sort(size, n, levels):
    scores = np.random.default_rng(size).integers(levels, size=size)
    assert highest(scores, n).tolist() == np.argsort(-scores, kind="stable")[:n].tolist()


def test_margin_and_entropy_take_the_top_of_their_scores(monkeypatch):
    monkeypatch.setattr("labelproof.active.round._LOGITS_AT_ONCE", 21)
    state = three_classes()
    p = np.sort(state.fit.probabilities(state.x.astype(float))[:, 12:], axis=0)
    assert pick("margin", state, 5).rows.tolist() == (12 + np.argsort(p[2] - p[1])[:5]).tolist()
    assert pick("entropy", state, 5).rows.tolist() == (12 + np.argsort(-entropy(p))[:5]).tolist()


def test_kcenter_takes_the_farthest_row_each_time(monkeypatch):
    monkeypatch.setattr("labelproof._util.neighbors.search.BLOCK_SIZE", 1600)
    state, centres = three_classes(), list(range(12))
    for row, score in zip(*pick("kcenter", state, 8), strict=True):
        distance = cdist(state.x, state.x[centres]).min(axis=1)
        assert (row, score) == (distance.argmax(), pytest.approx(distance.max(), rel=1e-4))
        centres.append(row)


def test_badge_is_kmeans_plus_plus_on_the_explicit_gradients():
    state = three_classes()
    p = state.probabilities(state.candidates).T
    inputs = np.column_stack([state.x[state.candidates], np.ones(48)])
    gradients = np.einsum("nk,nd->nkd", p - np.eye(3)[p.argmax(axis=1)], inputs).reshape(48, -1)
    rng, picked = np.random.default_rng(5), [np.linalg.norm(gradients, axis=1).argmax()]
    for _ in range(7):
        squares = cdist(gradients, gradients[picked], "sqeuclidean").min(axis=1)
        picked.append(rng.choice(48, p=squares / squares.sum()))
    found = pick("badge", replace(state, rng=np.random.default_rng(5)), 8)
    assert found.rows.tolist() == state.candidates[picked].tolist()


def test_coverage_is_the_greedy_maximum_of_the_kernel_cover():
    state, chosen = three_classes(), list(range(12))
    apart = cdist(state.x, state.x[12:], "sqeuclidean")
    kernel = np.exp(-apart / np.median(apart[12:][apart[12:] > 0]))
    for row in pick("coverage", state, 4).rows:
        assert row == np.maximum(kernel, kernel[chosen].max(axis=0)).sum(axis=1).argmax()
        chosen.append(row)


@pytest.mark.parametrize("name", ["coverage", "cautious", "steady"])
def test_a_batch_larger_than_one_sample_serves_is_still_distinct(name):
    picks = pick(name, three_classes(rows=250), 230)
    assert len(set(picks.rows)) == 230
    assert picks.scores[0] == 1


def test_cautious_stays_nearer_the_boundary_when_labels_look_wrong():
    state = three_classes(rows=900, labelled=60)
    doubted = replace(state, fit=replace(state.fit, held_out=np.roll(state.fit.held_out, 1, 0)))
    assert noise_estimate(state.fit) < 0.1 < 0.9 < noise_estimate(doubted.fit)
    trusting, wary = (
        1 - closeness(state.probabilities(pick("cautious", seen, 20).rows)).mean()
        for seen in (state, doubted)
    )
    assert wary < trusting / 2


def judged_as(monkeypatch, trust):
    """Replace the judge with one that gives each of three classes' labels this much trust."""

    def judge(case, scores):
        given = np.eye(3)[case.annotations.given]
        return SimpleNamespace(posterior=np.where(given, trust[:, None], (1 - trust[:, None]) / 2))

    monkeypatch.setattr("labelproof.active.strategies.steady.judge", judge)


def test_steady_takes_most_variance_off_the_other_rows_each_time(monkeypatch):
    state, trust = three_classes(rows=90, labelled=30), np.linspace(0.05, 1, 30)
    judged_as(monkeypatch, trust)
    monkeypatch.setattr("labelproof.active.strategies.steady.FOCUS", 0)
    lengths = np.linalg.norm(state.x, axis=1, keepdims=True)
    x = state.x / np.maximum(lengths, np.sqrt(np.median(lengths[30:] ** 2)))
    precision, free = np.eye(3) + (x[:30].T * trust) @ x[:30], list(range(30, 90))

    def fall(row):
        others = np.delete(x, [*range(30), row], axis=0)
        change = np.linalg.inv(precision) - np.linalg.inv(precision + np.outer(x[row], x[row]))
        return np.trace(others @ change @ others.T)

    for row in pick("steady", state, 8).rows:
        assert row == max(free, key=fall)
        precision += np.outer(x[row], x[row])
        free.remove(row)


def test_steady_covers_the_classes_while_labels_are_few_and_then_turns_to_the_boundary():
    def picked(labelled):
        state = three_classes(rows=900, labelled=labelled)
        rows = pick("steady", state, 30).rows
        return rows, np.diff(np.sort(state.x[rows])[:, 1:]).mean()  # The lead of the best class.

    (early, far), (_, near) = picked(6), picked(60)
    assert np.bincount(early % 3).min() >= 7
    assert near < far / 2


def test_steady_asks_again_where_the_judge_doubts_the_labels():
    rng, cluster = np.random.default_rng(0), np.arange(600) % 6
    x, y = 6 * np.eye(6)[cluster] + 0.5 * rng.normal(size=(600, 6)), cluster[:240] % 3
    y[:96:6] = np.arange(16) % 2 + 1
    state = round_of(x, y)
    design = _Design(state)
    assert design.trust[:96:6].mean() < 0.5 < np.delete(design.trust, range(0, 96, 6)).min()
    design.readiness = 0
    assert np.bincount(cluster[design.extend(state.candidates, 12).rows]).argmax() == 0


def test_steady_finds_the_hard_rows_that_its_sample_misses(monkeypatch):
    monkeypatch.setattr("labelproof.active.strategies.steady._SAMPLE", 20)
    monkeypatch.setattr("labelproof.active.strategies.steady._TARGETS", 20)
    rng, y = np.random.default_rng(0), np.arange(3000) % 2
    x = rng.normal(size=(3000, 4)) + 3 * (2 * y[:, None] - 1) * [1, 0, 0, 0]
    state = round_of(x, y[:40])
    assert np.abs(x[pick("steady", state, 5).rows, 0]).max() < 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("y", [[0, 2], [0, 1, 1, 1, 3], range(12)], ids=str)
def test_steady_takes_lone_and_missing_classes_and_more_columns_than_rows(y):
    picks = pick("steady", round_of(np.random.default_rng(0).normal(size=(30, 50)), y), 10)
    assert len(set(picks.rows)) == 10
    assert (picks.scores > 0).all()
