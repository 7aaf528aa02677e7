import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.neighbors import NearestNeighbors
from training_runs import blobs, new_run

from labelproof._util.errors import InputWarning
from labelproof.training.learners.ce import CrossEntropy
from labelproof.training.learners.l2b import agreeing_rows
from labelproof.training.parts import selectors
from labelproof.training.parts.common import fill_from


def run_on(sizes, **options):
    return new_run(CrossEntropy(), blobs(sizes, **options)[0])


def test_the_mixture_gives_the_posterior_of_the_lower_gaussian():
    random = np.random.default_rng(0)
    losses = np.r_[random.normal(1, 0.5, 1200), random.normal(3.5, 0.5, 800)]
    low, high = 0.6 * norm.pdf(losses, 1, 0.5), 0.4 * norm.pdf(losses, 3.5, 0.5)
    assert np.abs(selectors.low_loss_posterior(losses) - low / (low + high)).mean() < 0.01


@pytest.mark.parametrize("last", [0.7, np.nan, np.inf])
def test_losses_that_are_equal_or_not_finite_trust_every_row(last):
    assert (selectors.low_loss_posterior(np.r_[np.full(9, 0.7), last]) == 1).all()


def test_a_small_class_with_high_losses_is_judged_on_its_own():
    run = run_on((300, 60))
    wrong = torch.arange(360) % 5 == 0
    losses = 0.1 + 4 * run.y + 1.0 * wrong
    assert not run.balanced
    assert torch.equal(selectors.clean_probability(run, losses) > 0.5, ~wrong)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=1), st.integers(0, 4))
def test_quotas_take_each_class_s_lowest(rows, quota):
    y, scores = torch.tensor(rows).T
    chosen = selectors.lowest_by_class(scores, y, torch.full((3,), quota))
    for label in range(3):
        expected = sorted(scores[y == label].tolist())[:quota]
        assert sorted(scores[chosen & (y == label)].tolist()) == expected


def test_with_no_trusted_row_the_lowest_tenth_stands_in():
    run, losses = run_on((40, 20, 3)), torch.arange(63.0)
    with pytest.warns(InputWarning, match="lowest-loss tenth of each class"):
        trusted = selectors.with_fallback(run, losses < 0, losses)
    assert run.y[trusted].bincount().tolist() == [4, 2, 1]


def test_neighbours_leave_the_row_itself_out(monkeypatch):
    monkeypatch.setattr(selectors, "ROWS_AT_ONCE", 25)
    run = run_on((30, 30))
    u = torch.nn.functional.normalize(run.x)
    theirs = NearestNeighbors(n_neighbors=7, metric="cosine").fit(u).kneighbors()[1]
    np.testing.assert_array_equal(np.sort(selectors.neighbours(run, u, 200)[1]), np.sort(theirs))


def test_stand_ins_make_up_for_too_few_verified_rows():
    run = run_on((100, 100), verified=[0])
    clean = selectors.clean_rows(run, torch.arange(200.0, 0, -1))
    assert clean[0]
    assert run.y[clean].bincount().tolist() == [5, 5]
    with pytest.warns(InputWarning, match="9 most trusted training rows stood in"):
        selectors.record_clean_rows(run, clean)
    assert run.details["clean_rows"] == {"verified": 1, "stand_ins": 9}


def test_rows_that_agree_leave_no_class_out():
    run = run_on((60, 30))
    p = torch.tensor([0.9, 0.1]).repeat(90, 1)
    assert run.y[agreeing_rows(run, p)].bincount().tolist() == [60, 3]


@pytest.mark.parametrize(("preset", "prior"), [(None, [0.95, 0.05]), ("cifar10", [0.8, 0.2])])
def test_a_class_that_is_never_predicted_keeps_a_quarter_of_its_prior(preset, prior, monkeypatch):
    run = new_run(CrossEntropy(), blobs((80, 20))[0], preset=preset)
    monkeypatch.setattr(run, "predict", lambda _: (torch.eye(2)[[0] * 100], None))
    run.new_members()
    selectors.revise_prior(run)
    assert run.prior.tolist() == pytest.approx(prior)


def test_a_bias_towards_the_small_class_does_not_become_the_prior(monkeypatch):
    run = run_on((80, 20))
    p = torch.tensor([[0.45, 0.55], [0.05, 0.95]])[run.y]
    monkeypatch.setattr(run, "predict", lambda _: (p.log(), None))
    run.new_members()
    selectors.revise_prior(run)
    assert run.prior.tolist() == pytest.approx([0.8, 0.2])


def test_a_preset_keeps_a_net_s_bias():
    run, logits = new_run(CrossEntropy(), blobs()[0], preset="cifar10"), torch.eye(3)[[0] * 48]
    assert torch.equal(selectors.align_distribution(run, logits), logits.log_softmax(1))


def test_a_subset_of_fixed_size():
    assert fill_from(torch.tensor([False, True, False, True]), 3).tolist() == [1, 3, 1]
