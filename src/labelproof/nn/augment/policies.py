"""Which operations each image gets, and how strongly."""

import numpy as np

from labelproof.nn.augment.geometry import MOVES

Choice = tuple[np.ndarray, np.ndarray]
"""One round: an operation's name and its amount, for each image."""

_ENHANCE = ("brightness", "saturation", "contrast", "sharpness")

# The CIFAR-10 policy of Cubuk et al. (2019): 25 pairs of (operation, probability, level 0 to 9).
_CIFAR10 = (
    (("invert", 0.1, 0), ("contrast", 0.2, 6)),
    (("rotate", 0.7, 2), ("translate_x", 0.3, 9)),
    (("sharpness", 0.8, 1), ("sharpness", 0.9, 3)),
    (("shear_y", 0.5, 8), ("translate_y", 0.7, 9)),
    (("autocontrast", 0.5, 0), ("equalise", 0.9, 0)),
    (("shear_y", 0.2, 7), ("posterise", 0.3, 7)),
    (("saturation", 0.4, 3), ("brightness", 0.6, 7)),
    (("sharpness", 0.3, 9), ("brightness", 0.7, 9)),
    (("equalise", 0.6, 0), ("equalise", 0.5, 0)),
    (("contrast", 0.6, 7), ("sharpness", 0.6, 5)),
    (("saturation", 0.7, 7), ("translate_x", 0.5, 8)),
    (("equalise", 0.3, 0), ("autocontrast", 0.4, 0)),
    (("translate_y", 0.4, 3), ("sharpness", 0.2, 6)),
    (("brightness", 0.9, 6), ("saturation", 0.2, 8)),
    (("solarise", 0.5, 2), ("invert", 0.0, 0)),
    (("equalise", 0.2, 0), ("autocontrast", 0.6, 0)),
    (("equalise", 0.2, 0), ("equalise", 0.6, 0)),
    (("saturation", 0.9, 9), ("equalise", 0.6, 0)),
    (("autocontrast", 0.8, 0), ("solarise", 0.2, 8)),
    (("brightness", 0.1, 3), ("saturation", 0.7, 0)),
    (("solarise", 0.4, 5), ("autocontrast", 0.9, 0)),
    (("translate_y", 0.9, 9), ("translate_y", 0.7, 9)),
    (("autocontrast", 0.9, 0), ("solarise", 0.8, 3)),
    (("equalise", 0.8, 0), ("invert", 0.1, 0)),
    (("translate_y", 0.7, 9), ("autocontrast", 0.9, 0)),
)

# An operation's amount at level 0, and its change at level 9. Posterise rounds its bits down.
_LEVELS = {
    **dict.fromkeys(_ENHANCE, (1, 0.9)),
    **dict.fromkeys(("shear_x", "shear_y"), (0, 0.3)),
    **dict.fromkeys(("translate_x", "translate_y"), (0, 150 / 331)),
    "rotate": (0, 30),
    "posterise": (8.5, -4),
    "solarise": (1, -1),
}

_RANGES = {
    **dict.fromkeys(("identity", "autocontrast", "equalise", "solarise"), (0, 1)),
    **dict.fromkeys(_ENHANCE, (0.05, 0.95)),
    **dict.fromkeys(MOVES, (-0.3, 0.3)),
    "rotate": (-30, 30),
    "posterise": (4, 9),
}


def auto_augment(n: int, random: np.random.Generator) -> list[Choice]:
    pairs = random.integers(len(_CIFAR10), size=n)
    rounds = []
    for steps in zip(*_CIFAR10, strict=True):
        names, chances, levels = (np.array(column)[pairs] for column in zip(*steps, strict=True))
        base, change = np.array([_LEVELS.get(step[0], (0, 0)) for step in steps])[pairs].T
        signs = np.where(np.isin(names, _ENHANCE + MOVES), random.choice([-1, 1], n), 1)
        names = np.where(random.random(n) < chances, names, "identity")
        rounds.append((names, base + signs * change * levels / 9))
    return rounds


def rand_augment(n: int, random: np.random.Generator) -> list[Choice]:
    names, (low, high) = np.array(list(_RANGES)), np.array(list(_RANGES.values())).T
    picks = random.integers(len(names), size=(3, n))
    return [(names[pick], random.uniform(low[pick], high[pick])) for pick in picks]


def colour_jitter(n: int, random: np.random.Generator) -> list[Choice]:
    """SimCLR's four changes, in one random order for the batch, then grey for a fifth."""
    jittered, rounds = random.random(n) < 0.8, []
    for name in random.permutation(["brightness", "contrast", "saturation", "hue"]):
        amounts = random.uniform(-0.1, 0.1, n) if name == "hue" else random.uniform(0.6, 1.4, n)
        rounds.append((np.where(jittered, name, "identity"), amounts))
    return [*rounds, (np.where(random.random(n) < 0.2, "saturation", "identity"), np.zeros(n))]
