"""CIFAR-10N from DINOv2 embeddings: accuracy, wrong labels, OOD detection, VMR, time and memory.

    python benchmarks/cifar10n.py quality EMBEDDINGS --out RUNS
    python benchmarks/cifar10n.py speed EMBEDDINGS --out RUNS

EMBEDDINGS is the folder that embed_cifar.sh writes. `speed` runs each side in a process of its
own, from reading the files to predicting the test rows. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

FAR = ("mnist", "dtd", "miniplaces")
SEEDS = range(3)


def train_command(folder, labels, out, *flags, ood=True):
    sets = [f"--near={folder}/cifar100_test.npz", *(f"--far={folder}/{name}.npz" for name in FAR)]
    return [
        *(sys.executable, "-m", "labelproof", "train", f"{folder}/cifar10n_{labels}.npz"),
        *(f"--test={folder}/cifar10_test.npz", f"--out={out}", *flags),
        *(sets if ood else ["--no-rehearsal"]),
    ]


def read_run(out):
    audit, run = (json.loads((out / name).read_text()) for name in ("audit.json", "run.json"))
    figures = {"accuracy": audit["accuracy"], "ece": audit["ece"]}
    figures |= {"f1": run["labels"]["against_true_labels"]["f1"]}
    figures |= {"noise_rate": run["labels"]["noise_rate"]}
    for name, score in audit["scores"].items():
        figures |= {f"{name} {kind}": score[kind]["auroc"] for kind in ("near", "far")}
        figures |= {f"{name} wrong_vs_far": score["wrong_vs_far_auroc"]}
    return figures


def quality(folder, out):
    import pandas as pd

    variants = {"auto-vmr": [], "auto": ["--vmr=0"]}
    baselines = {"ce": ["--learner=ce"], "ce-vmr": ["--learner=ce", "--vmr=0.1"]}
    runs = [("worst", name, flags, 0) for name, flags in (variants | baselines).items()]
    runs += [("worst", name, flags, seed) for seed in SEEDS[1:] for name, flags in variants.items()]
    runs += [("aggregate", "auto-vmr", [], 0)]
    rows = {}
    for labels, name, flags, seed in runs:
        run = out / f"{labels}-{name}-{seed}"
        if not (run / "run.json").exists():
            subprocess.run(train_command(folder, labels, run, *flags, f"--seed={seed}"), check=True)
        rows[labels, name, seed] = read_run(run)
    table = pd.DataFrame(rows).T.sort_index()
    print(table.groupby(level=[0, 1]).mean().T.to_string(float_format="%.4f"))
    change = table.loc["worst", "auto-vmr"] - table.loc["worst", "auto"]
    print("VMR minus no VMR, by seed:")
    print(change.filter(regex="accuracy|energy").to_string(float_format="%+.4f"))


def cleanlab(folder, penalty):
    from cleanlab.classification import CleanLearning
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import f1_score

    train, test = np.load(folder / "cifar10n_worst.npz"), np.load(folder / "cifar10_test.npz")
    peer = CleanLearning(LogisticRegression(C=penalty, max_iter=1000), seed=0)
    issues = peer.fit(train["x"], train["y"]).get_label_issues()
    f1 = f1_score(train["y"] != train["y_true"], issues["is_label_issue"])
    print(f"accuracy {peer.score(test['x'], test['y']):.4f}, F1 {f1:.4f}")


def speed(folder, out):
    peer = [sys.executable, __file__, "cleanlab", str(folder), f"--out={out}"]
    commands = {
        "cleanlab, C = 1 (the default)": [*peer, "--penalty=1"],
        "cleanlab, C = 0.001": [*peer, "--penalty=0.001"],
        "labelproof": train_command(folder, "worst", out / "timed", ood=False),
        "labelproof, with the OOD audit": train_command(folder, "worst", out / "timed"),
    }
    for name, command in commands.items():
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        seconds = time.perf_counter() - started
        print(
            f"{name}: {seconds:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB, status {status}", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["quality", "speed", "cleanlab"])
    parser.add_argument("embeddings", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--penalty", type=float, default=1.0, help="cleanlab's C")
    args = parser.parse_args()
    if args.part == "cleanlab":
        cleanlab(args.embeddings, args.penalty)
    else:
        {"quality": quality, "speed": speed}[args.part](args.embeddings, args.out)
