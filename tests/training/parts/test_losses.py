"""Each shared loss against the formula written out by hand."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import entropy
from torch.nn.functional import cross_entropy

from labelproof.training.loop.optimise import Descent, Optimiser, cosine, tenth_at
from labelproof.training.parts import losses

RANDOM = np.random.default_rng(0)
Z, Y = torch.tensor(RANDOM.normal(size=(8, 4))), torch.tensor(RANDOM.integers(4, size=8))
P = softmax(Z.numpy(), axis=1)


def test_gce_and_its_limit():
    by_hand = np.mean((1 - P[np.arange(8), Y] ** 0.7) / 0.7)
    assert losses.generalised_cross_entropy(Z, Y) == pytest.approx(by_hand)
    torch.testing.assert_close(losses.generalised_cross_entropy(Z, Y, 1e-9), cross_entropy(Z, Y))


def test_balance_entropy_and_sharpening():
    prior = np.array([0.5, 0.3, 0.2, 0])
    assert losses.balance(Z.softmax(1), torch.tensor(prior)) == pytest.approx(
        entropy(prior, P.mean(0))
    )
    assert losses.negative_entropy(Z) == pytest.approx(-entropy(P, axis=1).mean())
    np.testing.assert_allclose(losses.sharpen(Z.softmax(1)), (2 * Z).softmax(1))


@pytest.mark.parametrize("anchors", [8, 4])
def test_simclr(anchors):
    u = Z.numpy() / np.linalg.norm(Z.numpy(), axis=1, keepdims=True)
    odds = np.exp(u @ u.T / 0.3)
    terms = [-np.log(odds[i, (i + 4) % 8] / (odds[i].sum() - odds[i, i])) for i in range(anchors)]
    assert losses.simclr(Z, 0.3, first_view_only=anchors == 4) == pytest.approx(np.mean(terms))


def test_a_mask_is_a_subset_and_an_empty_one_is_zero():
    mask = Y > 1
    assert losses.cross_entropy_where(Z, Y, mask) == pytest.approx(cross_entropy(Z[mask], Y[mask]))
    assert losses.cross_entropy_where(Z, Y, Y > 9) == 0


@pytest.mark.parametrize("kind", ["sgd", "adam", "adamw"])
def test_optimisers_match_their_formulas(kind):
    ours, w = torch.ones(5, requires_grad=True), np.ones(5)
    optimiser, m, v = Optimiser([ours], Descent(0.2, 0.1, kind, clip=1)), 0, 0
    for step, gradient in enumerate(np.random.default_rng(1).normal(size=(4, 5)), 1):
        ours.grad = torch.tensor(gradient, dtype=torch.float32)
        optimiser.step(0.5)
        g = gradient / max(1, np.linalg.norm(gradient)) + (kind != "adamw") * 0.1 * w
        if kind == "sgd":
            w = w - 0.1 * (m := 0.9 * m + g)
        else:
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            move = m / (1 - 0.9**step) / (np.sqrt(v / (1 - 0.999**step)) + 1e-8)
            w = w - 0.1 * (move + (kind == "adamw") * 0.1 * w)
    np.testing.assert_allclose(ours.detach(), w, rtol=1e-4)


def test_rates():
    assert [tenth_at(0.5, 0.8)(done) for done in (0.49, 0.5, 0.9)] == pytest.approx([1, 0.1, 0.01])
    held = cosine(floor=0.01, until=0.8)
    assert [held(done) for done in (0, 0.4, 0.8, 1)] == pytest.approx([1, 0.505, 0.01, 0.01])
