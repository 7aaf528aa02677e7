import numpy as np
import pytest
from made_tables import blobs
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import f1_score

from labelproof.labels import judge as judging
from labelproof.labels.annotations import Annotations
from labelproof.labels.inputs import Inputs
from labelproof.labels.issues import find_issues
from labelproof.labels.judge import judge, judge_arrays


def diagnosed(x, y, table=True):
    return find_issues(judge_arrays(x, y, y.max() + 1, table).posterior, Annotations.unchecked(y))


def test_there_is_no_cliff_at_40_percent_noise():
    x, true = load_breast_cancer(return_X_y=True)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    for seed in range(10):
        wrong = np.random.default_rng(seed).permutation(len(true)) < 228
        found = diagnosed(x, true ^ wrong)
        assert 130 < found.suspect.sum() < 330 and f1_score(wrong, found.suspect) > 0.6


def test_flips_are_found_beside_a_class_of_one_in_a_hundred():
    random = np.random.default_rng(0)
    true = (np.arange(2000) < 20).astype(int)
    wrong = random.random(2000) < 0.023
    found = diagnosed(random.normal(size=(2000, 5)) + 6 * true[:, None], true ^ wrong)
    assert f1_score(wrong, found.suspect) > 0.95


def test_clean_classes_that_overlap_raise_few_flags():
    x, y, _ = blobs(2000, flipped=0, gap=1.5)
    assert diagnosed(x, y).suspect.mean() < 0.02


def test_a_class_that_the_inputs_do_not_predict_is_named_and_keeps_its_labels():
    x, y, _ = blobs(600, classes=2, flipped=0)
    y[:15] = 2
    found = judge_arrays(x, y, 3, table=True)
    assert found.unpredictable.tolist() == [2]
    assert (found.posterior.argmax(axis=1)[:15] == 2).all()


def test_later_rounds_unlearn_errors_that_depend_on_the_input(monkeypatch):
    random = np.random.default_rng(0)
    true = random.integers(4, size=1200)
    x = (np.eye(4, 40)[true] * 3.5 + random.normal(size=(1200, 40))).astype(np.float32)
    # Each class has a region in which its rows are often taken for the next class.
    y = np.where(random.random(1200) < 0.15 + 0.5 * (x[:, 10] > 0.5), (true + 1) % 4, true)
    after = np.mean(diagnosed(x, y, table=False).suggested != true)
    monkeypatch.setattr(judging, "ROUNDS", 0)
    assert after < 0.8 * np.mean(diagnosed(x, y, table=False).suggested != true)


def test_hidden_labels_change_nothing_for_other_rows():
    x, y, _ = blobs()
    hidden = np.arange(600) < 100
    first, second = (
        judge(Inputs(Annotations.unchecked(labels), 3, x, True, hidden=hidden)).posterior
        for labels in (y, np.where(hidden, 0, y))
    )
    assert np.array_equal(first[100:], second[100:])


def test_copies_whose_labels_disagree_share_one_verdict():
    x, y, _ = blobs(400, flipped=0, gap=1.5)
    x, y = np.vstack([x, x[:10]]), np.r_[y, (y[:10] + 1) % 3]
    annotations, copy_of = Annotations.unchecked(y), np.r_[np.full(400, -1), np.arange(10)]
    found = find_issues(judge(Inputs(annotations, 3, x, True, copy_of)).posterior, annotations)
    assert np.array_equal(found.posterior[:10], found.posterior[400:])
    assert (found.suspect[:10] | found.suspect[400:]).all()


@pytest.mark.parametrize("seed", [1, 7])  # on which the floors alone fall 2 points short
def test_where_a_tables_classes_lie_apart_no_wrong_label_passes_for_overlap(seed):
    x, y, true = blobs(300, flipped=0.17, gap=7, seed=seed)
    assert diagnosed(x, y).noise_rate == pytest.approx(np.mean(y != true), abs=0.01)
