"""The audit's scores against pytorch-ood's: the same AUROC, and how much faster.

    pip install --no-deps pytorch-ood==0.4.0
    python benchmarks/audit_peer.py EMBEDDINGS

EMBEDDINGS is the .npz that `labelproof embed` wrote for cifar10n-worst. A classifier with one
hidden ReLU layer learns the true labels of eight classes, and both libraries score its outputs on
other rows. The other two classes, and noise, are the OOD sets. Times are CPU seconds, and cover
fitting and scoring.
"""

import argparse
import importlib
import importlib.util
import sys
import time
import types
from pathlib import Path

import numpy as np
import torch
from sklearn import metrics
from torch import nn

from labelproof.auditing.adapters.probe import odin_scores
from labelproof.auditing.metrics.detection import detection_figures
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.contract import scores
from labelproof.auditing.scoring import score_sets

KNOWN_CLASSES = 8
FIT_FROM, SCORED, NOISE = 25_000, 15_000, 5_000
PEER_BATCH = 1000  # its NNGuide would need several GB for all rows at once


def peer(module: str, name: str) -> type:
    """Import one detector without the packages' __init__ files, which need torchvision."""
    if "pytorch_ood" not in sys.modules:
        home = Path(importlib.util.find_spec("pytorch_ood").origin).parent
        for package, folder in (("pytorch_ood", home), ("pytorch_ood.detector", home / "detector")):
            sys.modules[package] = types.ModuleType(package)
            sys.modules[package].__path__ = [str(folder)]
    return getattr(importlib.import_module(f"pytorch_ood.detector.{module}"), name)


def trained(x: torch.Tensor, y: torch.Tensor) -> nn.Sequential:
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(x.shape[1], 384), nn.ReLU(), nn.Linear(384, int(y.max()) + 1))
    optimiser = torch.optim.AdamW(net.parameters(), 1e-3)
    for rows in torch.randperm(len(x)).split(256):
        optimiser.zero_grad()
        nn.functional.cross_entropy(net(x[rows]), y[rows]).backward()
        optimiser.step()
    return net.eval().requires_grad_(False)


def outputs_of(net: nn.Sequential, x: torch.Tensor, y: np.ndarray | None = None) -> Outputs:
    h, head = net[:2](x), net[2]
    return Outputs(head(h).numpy(), y, h.numpy(), head.weight.numpy(), head.bias.numpy())


def peer_scores(head: nn.Linear, fit: Outputs, scored: Outputs) -> dict:
    """For each shared score, a function that fits and runs the peer's, with our settings."""
    z, h, bank, y = map(torch.from_numpy, (scored.logits, scored.features, fit.features, fit.y))
    pooled = nn.Sequential(nn.Flatten(), head)

    def on_logits(detector):
        return lambda: detector.predict_logits(z)

    def on_features(detector, batch=sys.maxsize):
        def run():
            detector.fit_features(bank, y)
            return torch.cat([detector.predict_features(part) for part in h.split(batch)])

        return run

    def on_maps(detector):
        def run():
            if detector.requires_fit:
                detector.fit_feature_maps(bank, y)
            return detector.predict_feature_maps(h[:, :, None, None])

        return run

    return {
        "energy": on_logits(peer("energy", "EnergyBased")(None)),
        "msp": on_logits(peer("softmax", "MaxSoftmax")(None)),
        "maxlogit": on_logits(peer("maxlogit", "MaxLogit")(None)),
        "entropy": on_logits(peer("entropy", "Entropy")(None)),
        "gen": on_logits(peer("gen", "GEN")(None)),
        "temperature_msp": on_logits(peer("softmax", "MaxSoftmax")(None, t=1000)),
        "mahalanobis": on_features(peer("mahalanobis", "Mahalanobis")(None), PEER_BATCH),
        "relative_mahalanobis": on_features(peer("rmd", "RMD")(None), PEER_BATCH),
        "vim": on_features(peer("vim", "ViM")(None, 192, head.weight, head.bias)),
        "fdbd": on_features(peer("fdbd", "fDBD")(None, head)),
        "react": on_maps(peer("react", "ReAct")(None, pooled)),
        "ash_b": on_maps(peer("ash", "ASH")(None, pooled, "ash-b", 0.9)),
        "ash_s": on_maps(peer("ash", "ASH")(None, pooled, "ash-s", 0.65)),
        "scale": on_maps(peer("scale", "SCALE")(None, pooled, 0.85)),
        "knn": on_features(peer("knn", "KNN")(None)),
        "nnguide": on_features(peer("nnguide", "NNGuide")(None, head), PEER_BATCH),
    }


def timed(*sides) -> list[tuple[float, object]]:
    """Each side's median time and its result, over 25 turns or as many as start within 5 s."""
    times, results = [], [None] * len(sides)
    while np.sum(times) < 5 and len(times) < 25:
        times.append([])
        for at, work in enumerate(sides):
            time.sleep(0.05)  # for the last library's threads to stop spinning
            start = time.process_time()
            results[at] = work()
            times[-1].append(time.process_time() - start)
    return list(zip(np.median(times, axis=0), results, strict=True))


def largest_gap(ours: np.ndarray, theirs: np.ndarray, sets: np.ndarray) -> float:
    """The largest difference in AUROC on any OOD set. `sets` is 0 for test rows."""
    gaps = []
    for number in np.unique(sets)[1:]:
        rows = np.isin(sets, (0, number))
        areas = [metrics.roc_auc_score(sets[rows] > 0, one[rows]) for one in (ours, theirs)]
        gaps.append(abs(areas[0] - areas[1]))
    return max(gaps)


def gap_to_scikit_learn(values: np.ndarray, novel: np.ndarray) -> float:
    found = detection_figures(np.sort(values[~novel]), [np.sort(values[novel])], None)
    expected = {"auroc": metrics.roc_auc_score(novel, values)}
    for area, rate, truth, score in (
        ("aupr_out", "fpr95_ood_positive", novel, values),
        ("aupr_in", "fpr95", ~novel, -values),
    ):
        false, true, _ = metrics.roc_curve(truth, score, drop_intermediate=False)
        expected[area] = metrics.average_precision_score(truth, score)
        expected[rate] = false[np.argmax(true >= 0.95)]
    return max(abs(found[name] - value) for name, value in expected.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("embeddings", type=Path)
    parser.add_argument("--scores", nargs="*")
    given = parser.parse_args()

    with np.load(given.embeddings) as file:
        rows, true = file["x"], file["y_true"]
    learnt, others = np.flatnonzero(true[:FIT_FROM] < KNOWN_CLASSES), FIT_FROM + np.arange(SCORED)
    train, y = torch.from_numpy(rows[learnt]), true[learnt]
    noise = np.random.default_rng(0).normal(0, rows.std(), (NOISE, rows.shape[1]))
    x = torch.from_numpy(np.concatenate([rows[others], noise], dtype=np.float32))
    sets = np.append((true[others] - KNOWN_CLASSES + 1).clip(0), np.full(NOISE, true.max() + 1))
    net = trained(train, torch.from_numpy(y))
    fit, scored = outputs_of(net, train, y), outputs_of(net, x)
    theirs = peer_scores(net[2], fit, scored)
    names = given.scores or list(theirs)

    print(f"{len(fit):,} fit rows, {len(scored):,} scored rows, {torch.get_num_threads()} threads")
    print("| Score | labelproof, ms | pytorch-ood, ms | Ratio | Largest AUROC gap |")
    print("|---|--:|--:|--:|--:|")

    def report(name, ours, peers):
        (mine, values), (other, expected) = timed(ours, peers)
        gap = largest_gap(values, expected.numpy(), sets)
        times = f"{1e3 * mine:,.1f} | {1e3 * other:,.1f} | {other / mine:.2f}"
        print(f"| `{name}` | {times} | {gap:.0e} |", flush=True)
        return other

    total = sum(report(n, lambda n=n: scores[n].fit(fit)(scored), theirs[n]) for n in names)
    mine, (values, _) = timed(lambda: score_sets(names, [("", scored)], fit))[0]
    print(f"| All at once | {1e3 * mine:,.0f} | {1e3 * total:,.0f} | {total / mine:.1f} | |")
    odin = peer("odin", "ODIN")(net)
    report(
        "odin",
        lambda: odin_scores(net, x.numpy(), "cpu"),
        lambda: torch.cat([odin.predict(part) for part in x.split(2048)]),
    )
    gap = max(gap_to_scikit_learn(one, sets > 0) for one in values.values())
    print(f"Largest gap to scikit-learn in AUROC, AUPR or FPR95: {gap:.0e}")


if __name__ == "__main__":
    main()
