"""Batched augmentation against Pillow, one image at a time."""

import colorsys

import numpy as np
import pytest
import torch
from PIL import Image, ImageEnhance, ImageOps

from labelproof.io.layout import Layout
from labelproof.nn.augment import colour, geometry, policies
from labelproof.nn.augment.images import ImageViews, apply
from labelproof.nn.augment.vectors import Jitter, VectorViews
from labelproof.nn.inputs import as_batch
from labelproof.nn.randomness import RandomSource

IMAGES = np.random.default_rng(0).binomial(255, [0.3, 0.5, 0.6], (4, 32, 32, 3)).astype(np.uint8)


@pytest.fixture
def rng():
    return RandomSource(torch.device("cpu"), 0)


def enhance(kind):
    return lambda image, factor: kind(image).enhance(factor)


@pytest.mark.parametrize(
    ("name", "amounts", "pillow"),
    [
        ("brightness", (0.1, 1.9), enhance(ImageEnhance.Brightness)),
        ("saturation", (0.1, 1.9), enhance(ImageEnhance.Color)),
        ("contrast", (0.1, 1.9), enhance(ImageEnhance.Contrast)),
        ("sharpness", (0.1, 1.9), enhance(ImageEnhance.Sharpness)),
        ("solarise", (0.3, 0.5), lambda image, level: ImageOps.solarize(image, 255 * level)),
        ("posterise", (4.9, 7), lambda image, bits: ImageOps.posterize(image, int(bits))),
        ("invert", (0, 0), lambda image, _: ImageOps.invert(image)),
        ("autocontrast", (0, 0), lambda image, _: ImageOps.autocontrast(image)),
        ("equalise", (0, 0), lambda image, _: ImageOps.equalize(image)),
        ("rotate", (90, -90), lambda image, angle: image.rotate(angle)),
        (
            "translate_x",
            (0.25, -0.125),
            lambda image, share: image.rotate(0, translate=(32 * share, 0), fillcolor=(128,) * 3),
        ),
    ],
)
def test_operations_match_pillow_and_touch_only_their_images(name, amounts, pillow, rng):
    names, levels = np.array([name, "identity"] * 2), np.repeat(amounts, 2).astype(float)
    ours = apply(as_batch(IMAGES, "cpu"), [(names, levels)], rng).permute(0, 2, 3, 1) * 255
    for row in (0, 2):
        theirs = np.asarray(pillow(Image.fromarray(IMAGES[row]), levels[row]))
        np.testing.assert_allclose(ours[row], theirs, atol=1.6)
    np.testing.assert_allclose(ours[1::2], IMAGES[1::2], atol=1e-3)


def test_hue_matches_colorsys():
    x = as_batch(np.random.default_rng(0).integers(0, 256, (30, 1, 1, 3), dtype=np.uint8), "cpu")
    hsv = [colorsys.rgb_to_hsv(*pixel.flatten().tolist()) for pixel in x]
    expected = [colorsys.hsv_to_rgb((h - 0.1) % 1, s, v) for h, s, v in hsv]
    np.testing.assert_allclose(colour.hue(x, torch.tensor(-0.1)).flatten(1), expected, atol=1e-5)


def test_a_weak_view_is_one_of_the_padded_crops_or_its_mirror(rng):
    padded = np.pad(IMAGES[0], ((4, 4), (4, 4), (0, 0)))
    crops = [padded[top : top + 32, left : left + 32] for top in range(9) for left in range(9)]
    allowed = {crop[:, ::way].tobytes() for crop in crops for way in (1, -1)}
    views = geometry.crop_and_flip(torch.tensor(IMAGES[[0] * 1500]), rng)
    assert {view.numpy().tobytes() for view in views} == allowed


@pytest.mark.parametrize("shape", [(32, 32, 3), (5, 9, 1), (1, 1, 4)])
@pytest.mark.parametrize("kind", ["autoaugment", "autoaugment+cutout", "randaugment", "simclr"])
def test_strong_views_stay_images_and_leave_the_stored_ones_alone(kind, shape, rng):
    stored = torch.tensor(np.resize(IMAGES, (2, *shape)))
    before = stored.clone()
    x = ImageViews(stored)(torch.arange(200) % 2, kind, rng)
    assert x.shape == (200, shape[2], *shape[:2])
    assert -1e-6 <= x.min() <= x.max() <= 1 + 1e-6
    assert len(x.unique(dim=0)) > 10
    assert torch.equal(stored, before)


def test_autoaugment_s_levels_are_the_published_ones():
    first, second = policies.auto_augment(5000, np.random.default_rng(0))
    assert set(np.round(first[1][first[0] == "rotate"], 2)) == {-6.67, 6.67}
    assert set(np.floor(second[1][second[0] == "posterise"])) == {5}
    assert (first[0] == "rotate").mean() == pytest.approx(0.7 / 25, abs=0.008)


def test_fmix_keeps_its_share_in_smooth_patches(rng):
    mask = geometry.fmix_mask(32, 32, 0.25, rng)
    assert mask.sum() == 256
    assert (mask[1:] != mask[:-1]).float().mean() < 0.1


def test_a_table_s_categories_stay_whole(rng):
    random = np.random.default_rng(0)
    x = torch.tensor(
        np.c_[random.normal(size=900), np.eye(3)[random.integers(3, size=900)]]
    ).float()
    layout = Layout("table", np.array([0, 1, 1, 1]), np.array([True, False, False, False]))
    views, rows = VectorViews(x, layout, Jitter(), rng), torch.arange(900)
    weak, strong = views(rows, "weak", rng), views(rows, "simclr", rng)
    assert torch.equal(weak[:, 1:], x[:, 1:])
    assert (weak - x)[:, 0].std() == pytest.approx(0.05, rel=0.1)
    assert (strong[:, 1:].sum(1) == 1).all()
    assert (strong != x)[:, 1:].any(1).float().mean() == pytest.approx(0.2 * 2 / 3, abs=0.04)
    labelled = views(rows, "randaugment", rng)
    assert (labelled - x)[:, 0].std() == pytest.approx(0.2, rel=0.1)
    assert (labelled[:, 1:].sum(1) == 1).all()
    assert (labelled != x)[:, 1:].any(1).float().mean() == pytest.approx(0.2 * 2 / 3, abs=0.04)
    assert views.fmix_mask(0.5, rng).tolist() in ([True] + [False] * 3, [False] + [True] * 3)


def test_embeddings_get_noise_and_dropout(rng):
    views = VectorViews(torch.ones(50, 400), Layout("embeddings"), Jitter(), rng)
    strong = views(torch.arange(50).repeat(9), "randaugment", rng)
    assert (strong == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert (0.8 * strong[strong != 0]).std() == pytest.approx(0.2, abs=0.01)
