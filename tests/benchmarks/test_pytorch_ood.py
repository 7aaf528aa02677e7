"""The audit's scores give the same AUROC as pytorch-ood's, with the same settings.

`pip install --no-deps pytorch-ood==0.4.0` brings the peer without torchvision.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import labelproof

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("pytorch_ood"), reason="needs pytorch-ood"),
]
WIDTH, CLASSES, ROWS = 40, 4, 1000


def detector(module, name):
    """Import one detector without running the packages' __init__ files, which need torchvision."""
    for package in "pytorch_ood", "pytorch_ood.detector":
        sys.modules.setdefault(package, module_from_spec(find_spec(package)))
    return getattr(import_module(f"pytorch_ood.detector.{module}"), name)


def peer_scores(head, bank, y, h):
    import torch

    pooled = torch.nn.Sequential(torch.nn.Flatten(), head)
    on_logits = {
        "energy": detector("energy", "EnergyBased")(None),
        "msp": detector("softmax", "MaxSoftmax")(None),
        "maxlogit": detector("maxlogit", "MaxLogit")(None),
        "entropy": detector("entropy", "Entropy")(None),
        "gen": detector("gen", "GEN")(None),
        "temperature_msp": detector("softmax", "MaxSoftmax")(None, t=1000),
    }
    on_features = {
        "mahalanobis": detector("mahalanobis", "Mahalanobis")(None),
        "relative_mahalanobis": detector("rmd", "RMD")(None),
        "vim": detector("vim", "ViM")(None, WIDTH // 2, head.weight, head.bias),
        "fdbd": detector("fdbd", "fDBD")(None, head),
        "knn": detector("knn", "KNN")(None),
        "nnguide": detector("nnguide", "NNGuide")(None, head),
    }
    on_maps = {
        "react": detector("react", "ReAct")(None, pooled),
        "ash_b": detector("ash", "ASH")(None, pooled, "ash-b", 0.9),
        "ash_s": detector("ash", "ASH")(None, pooled, "ash-s", 0.65),
        "scale": detector("scale", "SCALE")(None, pooled, 0.85),
    }
    for one in on_features.values():
        one.fit_features(bank, y)
    on_maps["react"].fit_feature_maps(bank, y)
    return (
        {name: one.predict_logits(head(h)) for name, one in on_logits.items()}
        | {name: one.predict_features(h) for name, one in on_features.items()}
        | {name: one.predict_feature_maps(h[:, :, None, None]) for name, one in on_maps.items()}
    )


def test_each_score_has_the_auroc_of_pytorch_ood():
    import torch

    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(CLASSES, WIDTH)), rng.integers(CLASSES, size=4 * ROWS)
    familiar = np.arange(len(y))[:, None] < 3 * ROWS
    h = (0.5 * centres[y] * familiar + rng.normal(size=(len(y), WIDTH))).clip(0).astype("f")
    head = torch.nn.Linear(WIDTH, CLASSES).requires_grad_(False)
    head.weight.copy_(torch.tensor(0.2 * centres))
    head.bias.zero_()
    z, layer = head(torch.tensor(h)).numpy(), {k: v.numpy() for k, v in head.state_dict().items()}
    fit, test, far = (
        {"logits": z[rows], "features": h[rows], "y": y[rows], **layer}
        for rows in np.split(np.arange(len(y)), [2 * ROWS, 3 * ROWS])
    )

    theirs = peer_scores(head, *map(torch.tensor, (fit["features"], fit["y"], h[2 * ROWS :])))
    ours = labelproof.audit(test, far=far, fit=fit, scores=list(theirs)).scores["far_auroc"]
    novel = np.arange(2 * ROWS) >= ROWS
    expected = {name: roc_auc_score(novel, values) for name, values in theirs.items()}
    assert ours[list(theirs)].to_dict() == pytest.approx(expected, abs=1e-4)
