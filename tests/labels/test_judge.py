from dataclasses import replace

import numpy as np
import pytest
from made_tables import blobs
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import f1_score, precision_score, recall_score

from labelproof.labels.annotations import Annotations
from labelproof.labels.constants import Constants
from labelproof.labels.inputs import Inputs
from labelproof.labels.issues import find_issues
from labelproof.labels.judge import judge, judge_arrays


def issues_of(x, y, table=True):
    return find_issues(judge_arrays(x, y, y.max() + 1, table).posterior, Annotations.unchecked(y))


@pytest.mark.slow
def test_there_is_no_cliff_at_40_percent_noise():
    x, true = load_breast_cancer(return_X_y=True)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    for seed in range(10):
        wrong = np.random.default_rng(seed).permutation(len(true)) < 228
        found = issues_of(x, true ^ wrong)
        assert 130 < found.suspect.sum() < 330 and f1_score(wrong, found.suspect) > 0.6


@pytest.mark.slow
def test_flips_are_found_beside_a_class_of_one_in_a_hundred():
    random = np.random.default_rng(0)
    true = (np.arange(2000) < 20).astype(int)
    wrong = random.random(2000) < 0.023
    found = issues_of(random.normal(size=(2000, 5)) + 6 * true[:, None], true ^ wrong)
    assert f1_score(wrong, found.suspect) > 0.95


@pytest.mark.slow
def test_clean_classes_that_overlap_raise_few_flags():
    x, y, _ = blobs(2000, flipped=0, gap=1.5)
    assert issues_of(x, y).suspect.mean() < 0.02


def test_a_class_that_the_inputs_do_not_predict_is_named_and_keeps_its_labels():
    x, y, _ = blobs(600, classes=2, flipped=0)
    y[:15] = 2
    found = judge_arrays(x, y, 3, table=True)
    assert found.unpredictable.tolist() == [2]
    assert (found.posterior.argmax(axis=1)[:15] == 2).all()


@pytest.mark.slow
def test_self_training_unlearns_flips_between_pairs_of_digits():
    x, true = load_digits(return_X_y=True)
    y = np.where(np.random.default_rng(0).random(len(true)) < 0.4, (true + 1) % 10, true)
    inputs = Inputs(Annotations.unchecked(y), 10, (x / 8 - 1).astype(np.float32))
    without = replace(inputs, constants=Constants(self_training_rounds=0))
    after, before = (
        np.mean(judge(one).posterior.argmax(axis=1) != true) for one in (inputs, without)
    )
    assert after < 0.8 * before


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "each"), [(10, 100), (65, 100), (300, 20)])
def test_flips_are_found_among_many_classes(classes, each):
    random = np.random.default_rng(0)
    true = np.arange(classes * each) % classes
    y = np.where(random.random(len(true)) < 0.1, random.integers(classes, size=len(true)), true)
    x = 1.2 * random.normal(size=(classes, 20))[true] + random.normal(size=(len(true), 20))
    suspect = issues_of(x, y).suspect
    assert min(precision_score(y != true, suspect), recall_score(y != true, suspect)) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("columns", [99, 100, 300])
def test_more_columns_of_noise_do_not_make_clean_labels_suspect(columns):
    x, y, _ = blobs(1500, classes=2, flipped=0, gap=1.4, width=columns)
    assert issues_of(x, y).suspect.mean() < 0.015


@pytest.mark.slow
def test_few_rows_of_many_hard_classes_are_not_called_surely_wrong():
    random = np.random.default_rng(0)
    y = np.arange(770) % 77
    x = 0.2 * random.normal(size=(77, 200))[y] + random.normal(size=(770, 200))
    assert np.sum(issues_of(x, y, table=False).p_wrong > 0.99) < 8


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_classes_that_swap_40_percent_of_their_labels_both_keep_their_rows(seed):
    x, _, true = blobs(1200, classes=5, flipped=0, gap=6, width=60, seed=seed)
    swapped = np.random.default_rng(seed).random(1200) < 0.4
    y = np.where(swapped, np.array([1, 0, 3, 3, 4])[true], true)
    suggested = issues_of(x, y, table=False).suggested
    assert recall_score(true, suggested, average=None).min() > 0.6


@pytest.mark.slow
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


@pytest.mark.slow
def test_where_a_small_tables_classes_lie_apart_the_suspects_are_the_wrong_labels():
    tables = [blobs(300, flipped=0.17, gap=7, seed=seed) for seed in range(10)]
    assert np.mean([f1_score(y != true, issues_of(x, y).suspect) for x, y, true in tables]) > 0.97
