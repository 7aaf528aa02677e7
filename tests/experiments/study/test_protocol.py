from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier

from labelproof.active.opinions import POLICIES, Opinions
from labelproof.active.solver.logistic import Fit, Logistic
from labelproof.experiments.study.design import Choices
from labelproof.experiments.study.noise import Oracle, difficulty, difficulty_rates
from labelproof.experiments.study.simulation import matched_rates, run_trials
from labelproof.experiments.study.split import Split, Subject, split_sizes
from labelproof.experiments.study.trial import RECORDED, run_trial, score_checkpoints
from labelproof.features.fit import fit_encoder
from labelproof.io.read import read_dataset

EXPOSURE, C = RECORDED.index("exposure"), RECORDED.index("c")
BUDGETS = [20, 25, 30, 35, 40]


def blobs(counts=(200, 100)):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(len(counts)), counts)
    x = 50 + 10 * (rng.normal(size=(len(y), 3)) + 1.5 * np.eye(3)[y % 3])
    return Subject(read_dataset((x, y)), fit_encoder)


def trial(split, plan, rate, budgets=BUDGETS, **choices):
    first, rates = split.first_rows(20, True), np.full(len(split.y), rate)
    return run_trial(split, first, Oracle(split), rates, plan, budgets, Choices(**choices))


def test_the_split_is_stratified_and_scaled_on_the_pool_alone():
    split = Split.of(blobs(), 0)
    assert np.bincount(split.y).tolist() == [160, 80]
    assert np.bincount(split.y_test).tolist() == [40, 20]
    np.testing.assert_allclose([split.x.mean(0), split.x.std(0)], [[0] * 3, [1] * 3], atol=1e-5)
    assert len(np.unique(np.vstack([split.x, split.x_test]), axis=0)) == 300
    assert np.bincount(split.y[split.first_rows(20, True)]).tolist() == [13, 7]


def test_magic_leaves_the_published_1338_negatives():
    assert split_sizes(np.repeat([0, 1], [12332, 6688]))[1][1] == 1338


def test_rare_classes_reach_the_first_rows_and_a_large_set_is_sampled():
    split = Split.of(blobs((300, 3, 1)), 0)
    assert np.bincount(split.y[split.first_rows(20, True)]).tolist() == [18, 1, 1]
    assert (sum(split_sizes(np.repeat([0, 1], [999_980, 20]))) == [24_999, 10]).all()


def test_true_labels_change_the_scores_and_nothing_that_is_learnt():
    subject = blobs()
    flipped = replace(subject, data=replace(subject.data, y_true=1 - subject.data.y))
    plain, other = (trial(Split.of(s, 0), "margin", 0.2) for s in (subject, flipped))
    np.testing.assert_array_equal(plain[:, [EXPOSURE, C]], other[:, [EXPOSURE, C]])
    np.testing.assert_allclose(plain[:, 0], 1 - other[:, 0])


@pytest.mark.parametrize("plan", ["random", "margin"])
def test_a_trial_equals_the_protocol_written_out(plan):
    split = Split.of(blobs(), 1)
    everyone = np.arange(len(split.y))
    told = Oracle(split).ask(everyone, 0 * everyone, np.full(len(everyone), 0.3))
    rows = split.first_rows(20, True).tolist()
    told[rows] = split.y[rows]
    for recorded in trial(split, plan, 0.3):
        fit = Logistic(2, 3, split.seed).fit(split.x[rows], told[rows])
        predicted = fit.probabilities(split.x_test).argmax(axis=0)
        assert recorded[0] == pytest.approx(
            metrics.balanced_accuracy_score(split.y_test, predicted)
        )
        wrong = (told != split.y)[rows[20:]]
        assert recorded[EXPOSURE] == wrong.mean() if len(wrong) else np.isnan(recorded[EXPOSURE])
        gap = np.abs(np.subtract(*fit.probabilities(split.x.astype(float))))
        order = np.argsort(gap) if plan == "margin" else everyone
        rows += [row for row in order if row not in rows][:5]


@pytest.mark.slow
@given(st.floats(0.02, 0.99), st.floats(0, 20), st.sampled_from([0.2, 0.49]), st.integers(0, 9))
def test_difficulty_noise_rises_to_its_cap_and_averages_the_rate(share, steepness, cap, seed):
    hardness, rate = np.sort(np.random.default_rng(seed).random(200) ** 3), share * cap
    rates = difficulty_rates(hardness, rate, steepness, cap)
    assert rates.mean() == pytest.approx(rate, abs=1e-8)
    assert rates.max() <= cap
    assert (np.diff(rates) >= 0).all()


def test_conditions_share_one_draw_a_row_and_opinions_are_independent():
    split = Split.of(blobs((2000, 2000, 1000)), 0)
    rows, oracle = np.arange(len(split.y)), Oracle(split)
    low, high, second = (
        oracle.ask(rows, 0 * rows + opinion, np.full(len(rows), rate))
        for opinion, rate in [(0, 0.1), (0, 0.3), (1, 0.3)]
    )
    wrong = low != split.y
    assert (high[wrong] == low[wrong]).all()
    assert np.mean(high != split.y) == pytest.approx(0.3, abs=0.02)
    assert np.mean((high != split.y) & (second != split.y)) == pytest.approx(0.09, abs=0.015)


@pytest.mark.parametrize("folds", [0, 3])
@pytest.mark.slow
def test_difficulty_agrees_with_a_scikit_learn_forests_out_of_bag_votes(folds):
    split = Split.of(blobs(), 0)
    forest = RandomForestClassifier(100, oob_score=True, random_state=0).fit(split.x, split.y)
    theirs = 1 - np.abs(np.subtract(*forest.oob_decision_function_.T))
    ours = difficulty(split, 40, 4000, folds)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.7
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.04)


def test_a_matched_rate_leaves_its_own_seed_out():
    exposure = np.array([[0.1, 0.0], [0.2, 0.0], [0.6, 0.3]])
    assert matched_rates(exposure).tolist() == [[0.4, 0.15], [0.35, 0.15], [0.15, 0.0]]


@pytest.mark.parametrize(
    "choice",
    [
        {"start": "random"},
        {"c_grid": [0.5]},
        {"intercept": "free"},
        {"exposure": "all"},
        {"draws": "separate"},
        {"steepness": 0},
        {"cap": 0.31},
    ],
    ids=str,
)
def test_each_choice_reaches_the_trial(choice):
    def curves(chosen):
        hardness = np.linspace(0, 1, 240)
        return run_trials(blobs(), 2, "margin", "", [0.3], BUDGETS, chosen, hardness)["curves"]

    assert not np.array_equal(curves(choice), curves({}), equal_nan=True)


@pytest.mark.slow
@given(st.integers(2, 4), st.integers(0, 99), st.integers(0, 1), st.sampled_from([0, 9]))
def test_metrics_agree_with_scikit_learn_also_with_ties(classes, seed, positive, digits):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(230) % classes)
    logits = (rng.normal(size=(classes, 230)) + np.eye(classes)[y].T).round(digits)
    scores = softmax(logits, axis=0) if classes > 2 else logits - logits[::-1]
    expected = []
    for k in range(classes) if classes > 2 else [positive]:
        fpr, tpr, _ = metrics.roc_curve(y == k, scores[k], drop_intermediate=False)
        limits = [tpr[fpr <= limit].max() for limit in (0.01, 0.02, 0.05, 0.1)]
        expected.append([metrics.average_precision_score(y == k, scores[k]), *limits])
    balanced = metrics.balanced_accuracy_score(y, logits.argmax(axis=0))
    found = score_checkpoints(logits[None], y, positive)[0]
    np.testing.assert_allclose(found, [balanced, *np.mean(expected, axis=0)])


def test_a_tied_row_has_no_label_until_a_third_opinion():
    nobody = np.array([], int)
    opinions = Opinions(9, 2, np.array([0, 1]), np.array([0, 1]))
    opinions.add(nobody, np.array([5, 6, 7]), np.array([1, 1, 0]))
    # Held-out predictions contradict rows 0 (known to be right), 6 and, most of all, 5.
    fit = Fit(
        np.zeros((2, 1)), 1, opinions.majority()[1], np.array([[-9.0, 0, 4, 2, 3], [0, 1, 0, 0, 0]])
    )
    assert POLICIES["recheck"](opinions, fit, 10).tolist() == [5, 6]
    assert POLICIES["recheck"](opinions, fit, 3).tolist() == [5]
    assert POLICIES["vote"](opinions, fit, 10).tolist() == [5, 6, 7]
    opinions.add(np.array([5, 6]), nobody, np.array([0, 1]))
    assert [part.tolist() for part in opinions.majority()] == [[0, 1, 6, 7], [0, 1, 1, 0]]
    assert opinions.unsettled(2).tolist() == [5]
    opinions.add(np.array([5]), nobody, np.array([0]))
    assert opinions.majority()[1].tolist() == [0, 1, 0, 1, 0]


def test_second_opinions_are_charged_to_the_budget():
    split = Split.of(blobs(), 0)
    once, twice = trial(split, "random", 0), trial(split, "random+vote", 0)
    np.testing.assert_allclose(twice[:, 0], once[[0, 1, 1, 2, 2], 0])
