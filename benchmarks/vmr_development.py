"""VMR's kinds of outliers against their host, on development data alone.

python benchmarks/development_ood.py OOD
python benchmarks/vmr_development.py DATA OOD --learner ce --labels worst

The first 12,000 of CIFAR-10's training images train, and the last 3,000 are the familiar inputs.
With --fashion, Fashion-MNIST's training images take their place, and the OOD sets are made grey.
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np
from development_ood import FASHION
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

from labelproof.io.layout import Layout
from labelproof.nn.infer import run_net
from labelproof.training.contract import Schedule, TrainingSet, learners
from labelproof.training.vmr import VmrOptions

FAMILIAR, NEAR = 3000, 1500
VARIANTS = {
    "host": {},
    "VOS": {"faded": False},
    "faded": {"faded": True},
    "head": {"faded": True, "extra_images": 0},
}


def training_set(arrays, labels, rows):
    y = arrays["y" if labels == "worst" else "y_true"][:rows].astype(np.int64)
    if labels == "sym:0.5":
        random = np.random.default_rng(0)
        drawn = random.random(rows) < 0.5
        y[drawn] = random.integers(10, size=drawn.sum())
    return TrainingSet(arrays["x"][:rows], y, 10, Layout("images"), y < 0)


def cifar100_training_images(data):
    rows = np.fromfile(data / "cifar-100-binary/train.bin", np.uint8).reshape(-1, 3074)
    return rows[:NEAR, 2:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)


def fashion_training_images():
    def read(name, header):
        raw = gzip.decompress(FASHION.with_name(f"train-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(raw, np.uint8, offset=header).copy()

    return {"x": read("images-idx3", 16).reshape(-1, 28, 28, 1), "y_true": read("labels-idx1", 8)}


def like_fashion(images):
    return images[:, 2:30, 2:30].mean(axis=3, keepdims=True).astype(np.uint8)


def auroc(net, familiar, unfamiliar):
    scores = logsumexp(np.concatenate([familiar, run_net(net, unfamiliar)[0]]), axis=1)
    return roc_auc_score(np.arange(len(scores)) < len(familiar), scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("ood", type=Path)
    parser.add_argument("--learner", default="ce")
    parser.add_argument("--labels", choices=["clean", "sym:0.5", "worst"], default="worst")
    parser.add_argument("--fashion", action="store_true")
    parser.add_argument("--rows", type=int, default=12_000)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--start", type=float, default=0.7)
    parser.add_argument("--weight", type=float, default=0.1)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS)[:3])
    args = parser.parse_args()
    arrays = dict(np.load(args.data / "arrays/cifar10n_worst.npz"))
    far = {path.stem: np.load(path)["x"] for path in sorted(args.ood.glob("*.npz"))}
    near = cifar100_training_images(args.data)
    if args.fashion:
        if args.labels == "worst":
            parser.error("Fashion-MNIST has no human noise. Give --labels sym:0.5.")
        arrays, near = fashion_training_images(), like_fashion(near)
        far = {name: like_fashion(x) for name, x in far.items() if name != "clothes"}
    data, truth = training_set(arrays, args.labels, args.rows), arrays["y_true"][-FAMILIAR:]
    with tempfile.TemporaryDirectory() as shared:
        for name in args.variants:
            weight = 0.0 if name == "host" else args.weight
            options = VmrOptions(start=args.start, **VARIANTS[name])
            learner = learners[args.learner](judges_labels=False, vmr=options)
            net = learner.fit(
                data, Schedule(epochs=args.epochs, vmr=weight, shared=Path(shared))
            ).net
            logits = run_net(net, arrays["x"][-FAMILIAR:])[0]
            found = {one: auroc(net, logits, x) for one, x in far.items()}
            found |= {"far": np.mean(list(found.values())), "near": auroc(net, logits, near)}
            found |= {"accuracy": np.mean(logits.argmax(axis=1) == truth)}
            print(f"{name:6}", *(f"{one} {value:.1%}" for one, value in found.items()), flush=True)


if __name__ == "__main__":
    main()
