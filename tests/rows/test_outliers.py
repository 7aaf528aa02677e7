import numpy as np
import pytest

from labelproof.rows.outliers import outlier_scores


def normal(rows, width, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, width), np.float32)


def marked(x, groups=None):
    return outlier_scores(x, np.arange(len(x)) if groups is None else groups, 0) > 1


@pytest.mark.parametrize(
    ("rows", "width"), [(300, 4), (1_000, 200), pytest.param(6_000, 12, marks=pytest.mark.slow)]
)
def test_far_rows_are_marked_and_few_others(rows, width):
    x = normal(rows, width)
    assert marked(x).mean() <= 0.01
    x[:3] += 5 * np.sign(normal(3, width, seed=1))
    x[3, 0] = 1e12
    x.flags.writeable = False
    score = outlier_scores(x, np.arange(rows), 0)
    assert (score[:4] > 1).all() and (score[4:] > 1).mean() <= 0.01
    assert set(np.argsort(score)[-4:]) == {0, 1, 2, 3}
    assert np.array_equal(score, outlier_scores(x, np.arange(rows), 0))


def test_a_row_that_breaks_the_relation_between_columns():
    x = normal(1_000, 1) + 0.1 * normal(1_000, 6, seed=1)
    x[0] = 1, -1, 1, -1, 1, -1
    assert marked(x)[0]


@pytest.mark.slow
def test_rows_of_one_group_are_not_each_others_neighbours():
    x, groups = normal(4_000, 8), np.arange(4_000)
    x[:12] = 6 + 0.01 * x[:12]
    assert not marked(x, groups)[:12].any()
    groups[:12] = 0
    assert marked(x, groups)[:12].all()


@pytest.mark.slow
@pytest.mark.parametrize(("width", "spread"), [(2, 1), (20, 1), (10, 3)])
def test_a_rare_class_is_not_marked_wholesale(width, spread):
    x = normal(8_000, width)
    x[:24] = 8 + spread * x[:24]
    assert marked(x)[:24].mean() < 0.2


@pytest.mark.filterwarnings("error")
def test_rows_that_give_nothing_to_judge_by():
    indicators = np.eye(3, dtype=np.float32)[np.random.default_rng(0).integers(3, size=(500, 3))]
    for x in (normal(5, 3), normal(50, 0), 0 * normal(50, 3), indicators.reshape(500, -1)):
        score = outlier_scores(x, np.arange(len(x)), 0)
        assert (score <= 1).all() and np.isfinite(score).all()
    assert not marked(normal(50, 3), np.zeros(50, int)).any()
