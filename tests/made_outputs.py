"""Outputs of a made-up classifier: Gaussian classes behind a ReLU, and their best linear head."""

import numpy as np

from labelproof.auditing.outputs import Outputs


def made_arrays(n, *, seed=0, shift=0.0, classes=4, d=16, blur=0.0):
    """`shift` 1 gives rows of no class. `blur` spoils the head, as a worse model's would be."""
    model, rng = np.random.default_rng(99), np.random.default_rng(seed)
    means = 0.6 * model.normal(size=(classes, d)) + 2
    y = rng.integers(classes, size=n)
    noise = rng.normal(size=(n, d)) * (1 + shift / 2)
    features = np.maximum((1 - shift) * means[y] + 2 * shift + noise, 0)
    weight = means - 2 + blur * model.normal(size=means.shape)
    bias = 3 - 2 * weight.sum(axis=1) - (weight**2).sum(axis=1) / 2
    logits = features @ weight.T + bias
    return {"logits": logits, "y": y, "features": features, "weight": weight, "bias": bias}


def made_outputs(n, **settings):
    return Outputs(**made_arrays(n, **settings))


def made_sets(n=300, **settings):
    """The arguments of `labelproof.audit`."""
    return {
        "test": made_arrays(n, seed=1, **settings),
        "near": {"cousins": made_arrays(n // 2, seed=2, shift=0.5, **settings)},
        "far": {
            "noise": made_arrays(n // 2, seed=3, shift=1, **settings),
            "static": made_arrays(n // 3, seed=4, shift=1.5, **settings),
        },
        "fit": made_arrays(2 * n, seed=5, **settings),
    }
