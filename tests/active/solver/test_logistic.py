import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from labelproof.active.solver.logistic import C_GRID, Logistic


def problem(classes, columns, kind="overlapping", rows=45, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % classes)
    spread = 8 if kind == "separable" else 0.7
    x = rng.normal(size=(rows, columns)) + spread * rng.normal(size=(classes, columns))[y]
    if kind == "constant":
        x[:, 0], x[:, 1], x[:, 2] = 0, 3, x[:, 3]
    return x, y


def padded(x):
    return np.column_stack([x, np.ones(len(x))])


def converged(c, free=False):
    return LogisticRegression(C=c, fit_intercept=free, solver="newton-cg", tol=1e-14, max_iter=200)


@pytest.mark.filterwarnings("ignore:.*[Ll]ine.[Ss]earch", "ignore:Rounding errors")
@pytest.mark.parametrize("kind", ["overlapping", "separable", "constant"])
@pytest.mark.parametrize("classes, columns", [(2, 6), (2, 200), (4, 6), (3, 70)])
@pytest.mark.parametrize("free", [False, True])
def test_probabilities_match_a_converged_scikit_learn_fit(classes, columns, kind, free):
    x, y = problem(classes, columns, kind)
    unseen = np.vstack([x, problem(classes, columns, seed=1)[0]])
    prepare = (lambda rows: rows) if free else padded
    for c in 0.01, 100:
        ours = Logistic(classes, columns, 0, c_grid=[c], free_intercept=free).fit(x, y)
        theirs = converged(c, free).fit(prepare(x), y).predict_proba(prepare(unseen))
        np.testing.assert_allclose(ours.probabilities(unseen).T, theirs, atol=1e-6, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("classes, seed", [(2, 0), (2, 1), (3, 3)])
def test_c_is_the_one_that_grid_search_chooses_on_the_same_folds(classes, seed):
    x, y = problem(classes, 4, rows=50, seed=seed)
    y[:10] = 0
    learner = Logistic(classes, 4, seed)
    search = GridSearchCV(
        LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-9),
        {"C": C_GRID},
        scoring="balanced_accuracy",
        cv=PredefinedSplit(learner.folds(y)),
    )
    assert learner.fit(x, y).c == search.fit(padded(x), y).best_params_["C"]


def test_a_tie_goes_to_the_smaller_c():
    assert Logistic(2, 6, 0, c_grid=[10, 0.1, 1]).fit(*problem(2, 6, "separable")).c == 0.1


@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_changes_only_the_time(classes):
    x, y = problem(classes, 5, rows=60)
    warm = Logistic(classes, 5, 7)
    for n in range(20, 61, 10):
        again, fresh = warm.fit(x[:n], y[:n]), Logistic(classes, 5, 7).fit(x[:n], y[:n])
        assert again.c == fresh.c
        np.testing.assert_allclose(again.probabilities(x), fresh.probabilities(x), atol=1e-7)


@given(st.lists(st.integers(0, 3), min_size=2, max_size=60), st.integers(0, 99))
def test_folds_are_stratified_and_stay_as_rows_are_added(labels, seed):
    y, learner = np.array(labels), Logistic(4, 1, seed)
    fold = learner.folds(y)
    assert all(np.ptp(np.bincount(fold[y == k], minlength=3)) <= 1 for k in range(4))
    assert (learner.folds(y[:-1]) == fold[:-1]).all()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("scale", [0, 1, 1e4])
def test_one_row_a_class_at_any_scale_gives_a_finite_fit(classes, free, scale):
    x, y = problem(classes, 3, rows=classes)
    fit = Logistic(classes, 3, 0, free_intercept=free).fit(x * scale, y)
    assert np.isfinite(fit.weights).all()
    assert scale == 0 or (fit.logits(x * scale).argmax(axis=0) == y).sum() >= classes - 1


def test_held_out_logits_do_not_depend_on_the_rows_own_fold():
    x, y = problem(2, 4)
    learner = Logistic(2, 4, 0, c_grid=[1])
    held = learner.folds(y) == 1
    theirs = converged(1).fit(padded(x[~held]), y[~held]).decision_function(padded(x[held]))
    logits = learner.fit(x, y).held_out
    np.testing.assert_allclose((logits[1] - logits[0])[held], theirs, atol=2e-3)
