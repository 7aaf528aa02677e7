import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from labelproof.labels.annotations import Annotations
from labelproof.labels.inputs import Inputs
from labelproof.labels.judge import judge
from labelproof.labels.posterior import bayes, joint_counts, likelihood
from labelproof.labels.stacking import fit_stack

PAIR = 0.7 * np.eye(4) + 0.3 * np.roll(np.eye(4), 1, axis=1)
UNIFORM = 0.6 * np.eye(4) + 0.1


def judged(scores, y, columns=0):
    """`columns` is 0 for a narrow table, and infinite for a text or an image."""
    x = None if columns else np.zeros((len(y), 1), np.float32)
    inputs = Inputs(Annotations.unchecked(y), scores[0].shape[1], x, table=True)
    return judge(inputs, dict(zip("ab", scores, strict=False)), own_scorers=False)


def label_posterior(probs, y, columns=0):
    return judged([np.log(probs + 1e-4), probs], y, columns).posterior


def simulate(matrix, gap, n=6000):
    """A perfect predictor of the *given* label, which has thus learned the noise."""
    random = np.random.default_rng(0)
    true = random.integers(4, size=n)
    probs = softmax(gap * (gap * np.eye(4)[true] + random.normal(size=(n, 4))), axis=1)
    y = (random.random((n, 1)) > matrix[true].cumsum(axis=1)).sum(axis=1)
    blurred = softmax(np.log(probs @ matrix + 1e-9) + 0.15 * random.normal(size=(n, 4)), axis=1)
    return blurred, y, true


@pytest.mark.parametrize("columns", [0, np.inf])
@pytest.mark.parametrize("matrix", [PAIR, UNIFORM], ids=["pair", "uniform"])
def test_the_transition_matrix_is_recovered(matrix, columns):
    probs, y, true = simulate(matrix, gap=4)
    found = judged([probs], y, columns)
    assert np.abs(found.transition - matrix).max() < 0.04
    assert np.mean(found.posterior.argmax(axis=1) == true) > 0.98


def test_p_wrong_is_a_probability():
    probs, y, true = simulate(UNIFORM, gap=2.5)
    p_wrong = 1 - label_posterior(probs, y)[np.arange(len(y)), y]
    for low, high in (0, 0.1), (0.1, 0.9), (0.9, 1):
        rows = (low <= p_wrong) & (p_wrong <= high)
        assert p_wrong[rows].mean() == pytest.approx(np.mean((y != true)[rows]), abs=0.1)


def test_overlap_is_not_taken_for_noise():
    probs, y, _ = simulate(np.eye(4), gap=1.2)
    assert np.mean(probs.argmax(axis=1) != y) > 0.3
    assert np.mean(label_posterior(probs, y).argmax(axis=1) != y) < 0.01


def test_bayes_rule_by_hand():
    matrix, probs = np.array([[0.9, 0.1], [0.4, 0.6]]), np.array([[0.25, 0.75]] * 2)
    y = np.array([0, -1])
    posterior = bayes(probs, likelihood(matrix, y))
    assert posterior == pytest.approx(np.array([[0.225 / 0.525, 0.3 / 0.525], [0.25, 0.75]]))
    assert joint_counts(posterior, y) == pytest.approx(np.outer(posterior[0], [1, 0]))


def test_a_stack_of_two_classes_is_a_weighted_logistic_regression():
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(3000, 2)), random.uniform(0, 2, 3000)
    y = (x @ [1.0, 0.5] + 0.4 + random.logistic(size=3000) > 0).astype(int)
    scores = [np.column_stack([0 * column, column]) for column in x.T]
    ours = fit_stack(scores, np.eye(2)[y], weights).probs(scores)
    theirs = LogisticRegression(C=1e6).fit(x, y, weights).predict_proba(x)
    assert ours == pytest.approx(theirs, abs=3e-3)


@pytest.mark.slow
@given(st.integers(2, 30), st.integers(2, 5), st.integers(0, 99), st.booleans())
def test_any_posterior_is_a_distribution(n, classes, seed, columns):
    random = np.random.default_rng(seed)
    probs, y = random.dirichlet(np.full(classes, 0.1), n), random.integers(classes, size=n)
    posterior = label_posterior(probs, y, columns)
    assert (posterior >= 0).all() and posterior.sum(axis=1) == pytest.approx(1)
