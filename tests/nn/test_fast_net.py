import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch.nn.functional import conv2d

from labelproof.nn.build import build_net, fit_to_images
from labelproof.nn.classifier import NetConfig
from labelproof.nn.infer import run_net
from labelproof.nn.inputs import as_batch
from labelproof.nn.store import net_from_state, net_state


def fitted_net(images):
    net = build_net(NetConfig("fastnet", images.shape[1:], 3))
    fit_to_images(net, images)
    return net


def test_whitened_patches_are_uncorrelated_and_no_sign_is_lost():
    noise = np.random.default_rng(0).uniform(0, 255, (40, 12, 12, 3))
    images = gaussian_filter(noise, (0, 0.6, 0.6, 0.5)).astype(np.uint8)
    net = fitted_net(images)
    x, whitening = net.scale(as_batch(images, "cpu")), net.body[0]
    positive, negative = whitening(x).chunk(2, dim=1)
    patches = (positive - negative).permute(0, 2, 3, 1).reshape(-1, 12)
    np.testing.assert_allclose(np.cov(patches.T), np.eye(12), atol=0.03)
    assert torch.allclose(positive - negative, conv2d(x, whitening.filters[:12]), atol=1e-5)
    assert not list(whitening.parameters())


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 9, 1), (5, 4, 4), (28, 28, 1), (33, 47, 3)])
@pytest.mark.parametrize("brightest", [1, 256], ids=["blank", "noise"])
def test_images_of_any_shape_give_finite_scores_that_are_stored(shape, brightest):
    images = np.random.default_rng(0).integers(brightest, size=(4, *shape), dtype=np.uint8)
    net = fitted_net(images)
    logits, features = run_net(net, images)
    assert features.shape == (4, 128) and np.isfinite(logits).all()
    np.testing.assert_array_equal(run_net(net_from_state(net_state(net)), images)[0], logits)
