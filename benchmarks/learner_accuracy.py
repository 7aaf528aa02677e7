"""Each learner's last-epoch accuracy at equal epochs, and how clean its trusted rows are.

    python benchmarks/learner_accuracy.py TRAIN.npz --test TEST.npz --rows 10000 --epochs 20

Noise is added to the true labels of the first rows. Without --test, the rows after them are the
test set. With --out, finished learners are kept and skipped when the command runs again.
"""

import argparse
import json
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelproof.core.errors import InputWarning
from labelproof.data.dataset import Columns
from labelproof.data.noise import add_noise
from labelproof.data.read import read_dataset
from labelproof.encoders.fit import fit_encoder
from labelproof.learn.contract import Schedule, TrainingSet, learners
from labelproof.nets.infer import run_net


def with_true_labels(source, label, shrink):
    data = read_dataset(source, Columns(label=label), labels="required")
    data = replace(data, y=data.y if data.y_true is None else data.y_true, y_true=None)
    if shrink > 1:
        n, height, width, channels = data.x.shape
        blocks = data.x.reshape(n, height // shrink, shrink, width // shrink, shrink, channels)
        data = replace(data, x=blocks.mean(axis=(2, 4), dtype=np.float32).round().astype(np.uint8))
    return data


def measure(name, train, truth, test_x, test_y, schedule):
    started = time.process_time()
    learned = learners.find(name)().fit(train, schedule)
    seconds, right = time.process_time() - started, train.y == truth
    suspect = learned.posterior[np.arange(len(truth)), train.y] < 0.5
    return {
        "learner": name,
        "accuracy": (run_net(learned.net, test_x)[0].argmax(axis=1) == test_y).mean(),
        "labels_right": right.mean(),
        "trusted_right": right[learned.trusted].mean(),
        "trusted_share": learned.trusted.mean(),
        "suspect_f1": 2 * (suspect & ~right).sum() / max(1, suspect.sum() + (~right).sum()),
        "epochs": learned.details["epochs"],
        "steps": learned.details["steps"],
        "cpu_seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("--test")
    parser.add_argument("--label")
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--noise", default="sym:0.5")
    parser.add_argument("--shrink", type=int, default=1, help="Divide each side of the images.")
    parser.add_argument("--learners", default=",".join(name for name in learners if name != "auto"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)

    whole = with_true_labels(args.train, args.label, args.shrink)
    data, _ = add_noise(whole.take(np.arange(args.rows)), args.noise, args.seed)
    if args.test:
        test = with_true_labels(args.test, args.label, args.shrink)
    else:
        test = whole.take(np.arange(args.rows, len(whole)))
    encoder = fit_encoder(data, "pixels" if data.kind == "images" else None)
    unverified = np.zeros(len(data), bool)
    train = TrainingSet(encoder(data), data.y, len(data.classes), encoder.layout, unverified)
    schedule = Schedule(epochs=args.epochs, seed=args.seed)

    results = json.loads(args.out.read_text()) if args.out and args.out.exists() else {}
    for name in args.learners.split(","):
        if name not in results:
            results[name] = measure(name, train, data.y_true, encoder(test), test.y, schedule)
            if args.out:
                args.out.write_text(json.dumps(results, indent=1))
        figures = list(results[name].items())[1:]
        print(f"{name:10}", *(f"{key} {value:.4g}" for key, value in figures), flush=True)


if __name__ == "__main__":
    main()
