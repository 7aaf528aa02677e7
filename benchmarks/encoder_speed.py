"""Rows a CPU second of the pretrained encoders in 8 bits, beside transformers in float32.

    python benchmarks/encoder_speed.py CIFAR_FOLDER TASKS_FOLDER

TASKS_FOLDER is as for encoder_quality.py. All sides read and prepare their input, and take turns.
Transformers runs in batches, with texts sorted by length. avx2_only.c stands in for an older CPU.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from labelproof._util.blocks import unit
from labelproof._util.cache import without_caching
from labelproof.features.sentences import SentenceModel
from labelproof.features.vision import ImageModel
from labelproof.io.read import read_dataset
from labelproof.nn.device import has_bfloat16

TURNS = 3
PRECISIONS = ["float32", "int8"] + ["bfloat16"] * has_bfloat16(torch.device("cpu"))


def compare(title, models, rows):
    seconds, vectors = np.zeros(len(models)), [None] * len(models)
    with without_caching():
        for model in models:
            model.embed(rows[:2] if isinstance(rows, list) else rows.take(np.arange(2)))
        for _ in range(TURNS):
            for side, model in enumerate(models):
                start = time.process_time()
                vectors[side] = unit(model.embed(rows))
                seconds[side] += time.process_time() - start
    rates = TURNS * len(rows) / seconds
    cosines = np.vecdot(np.array(vectors), vectors[0]).mean(axis=1)
    cells = [
        f"{rate:.1f} ({rate / rates[0]:.2f} times, cosine {cosine:.3f})"
        for rate, cosine in zip(rates[1:], cosines[1:], strict=True)
    ]
    print(f"| {title} | {rates[0]:.1f} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cifar", type=Path)
    parser.add_argument("tasks", type=Path)
    args = parser.parse_args()
    print("| Input |", " | ".join(PRECISIONS), "|")
    images = read_dataset(f"cifar10-test:{args.cifar}").take(np.arange(32))
    models = [ImageModel.find(f"dinov2-small:{one}", 168, "cpu") for one in PRECISIONS]
    compare("CIFAR-10", models, images)
    models = [SentenceModel.find(f"all-MiniLM-L6-v2:{one}", None, "cpu") for one in PRECISIONS]
    for name, count in ("banking77", 256), ("sentiment", 128), ("agnews_med", 64):
        texts = pd.read_csv(args.tasks / f"{name}.csv.gz")["text"].tolist()
        # Whole batches of like length, as a long file has. A small sample would need more padding.
        texts.sort(key=len)
        starts = np.linspace(0, len(texts), count // 32 + 2)[1:-1].astype(int)
        compare(name, models, [text for at in starts for text in texts[at : at + 32]])


if __name__ == "__main__":
    main()
