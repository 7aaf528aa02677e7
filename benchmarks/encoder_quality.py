"""What `train` achieves with each encoder, and what 8 bits cost beside float32.

    python benchmarks/encoder_quality.py text TASKS_FOLDER
    python benchmarks/encoder_quality.py bits TASKS_FOLDER --cifar CIFAR_FOLDER

TASKS_FOLDER holds banking77, agnews_med and sentiment as .csv.gz files with a column `text`, and
their test files. Banking77 gets 20% symmetric noise. The other sets have people's wrong labels.

`text` hides a fifth of banking77's intents from training, as unfamiliar inputs. `bits` tests each
third of the rows on a model of the other two, so that every embedded row counts in both figures.
Its intervals are paired 95% bootstraps over rows.
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

import labelproof
from labelproof.io.dataset import Columns
from labelproof.io.labels import with_classes
from labelproof.io.noise.added import add_noise
from labelproof.io.read import read_dataset

SENTENCES, FOLDS = "all-MiniLM-L6-v2", 3
# The test file, and the columns of given and true labels.
TEXTS = {
    "banking77": ("banking77_test", "label", "label"),
    "sentiment": ("sentiment_test", "one_vote", "gold"),
    "agnews_med": ("agnews_test", "label", "gold"),
}


def texts(table, label):
    return read_dataset(table[["text", label]], Columns(label, text=("text",)))


def text_task(folder, name):
    """Training rows, test rows, and unfamiliar ones or None."""
    test_file, given, true = TEXTS[name]
    train, test = (pd.read_csv(folder / f"{file}.csv.gz") for file in (name, test_file))
    if given != true:
        return replace(texts(train, given), y_true=texts(train, true).y), texts(test, true), None
    hidden = sorted(set(train[true]))[::5]
    data = add_noise(texts(train[~train[true].isin(hidden)], true), "sym:0.2", 0)[0]
    known = with_classes(texts(test[~test[true].isin(hidden)], true), data.classes)
    return data, known, texts(test[test[true].isin(hidden)], true)


def trained(data, encoder):
    """The model, and whether each row is suspect."""
    run = labelproof.train(replace(data, y_true=None), encoder=encoder, rehearsal=False)
    return run.model, run.labels.sort_values("row")["suspect"].to_numpy(bool)


def compare_encoders(name, train, test, unfamiliar):
    for encoder in "tfidf", SENTENCES:
        model, suspect = trained(train, encoder)
        tested = model.outputs(test)
        accuracy = np.mean(tested.logits.argmax(axis=1) == test.y)
        line = f"{name}, {encoder}: accuracy {accuracy:.1%}, "
        line += f"F1 {f1_score(train.y != train.y_true, suspect):.3f}"
        if unfamiliar is not None:
            scores = [one.model_scores["novelty"] for one in (tested, model.outputs(unfamiliar))]
            novel = np.repeat([0, 1], [*map(len, scores)])
            line += f", AUROC {roc_auc_score(novel, np.concatenate(scores)):.3f}"
        print(line, flush=True)


def by_row(data, encoder):
    """Whether each row is predicted right, and in what share of its runs it is suspect."""
    right, suspect = np.zeros((2, len(data)))
    folds = np.random.default_rng(0).permutation(len(data)) % FOLDS
    for fold in range(FOLDS):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        model, found = trained(data.take(train), encoder)
        right[test] = model.outputs(data.take(test)).logits.argmax(axis=1) == data.y_true[test]
        suspect[train] += found / (FOLDS - 1)
    return right, suspect


def compare_precisions(name, data, encoder, size=""):
    sides = [by_row(data, f"{encoder}:{precision}{size}") for precision in ("float32", "int8")]
    wrong, random = data.y != data.y_true, np.random.default_rng(0)

    def figures(rows):
        return 100 * np.array([
            [right[rows].mean(), 2 * (suspect * wrong)[rows].sum() / (suspect + wrong)[rows].sum()]
            for right, suspect in sides
        ])  # fmt: skip

    draws = np.array([figures(random.integers(len(data), size=len(data))) for _ in range(2000)])
    ends = np.quantile(draws[:, 1] - draws[:, 0], [0.025, 0.975], axis=0)
    cells = [
        f"{exact:.1f} | {fast - exact:+.2f} ({low:+.1f} to {high:+.1f})"
        for exact, fast, low, high in zip(*figures(slice(None)), *ends, strict=True)
    ]
    print(f"| {name} | {len(data):,} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["text", "bits"])
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--cifar", type=Path)
    parser.add_argument("--images", type=int, default=3600, help="how many of the first to take")
    args = parser.parse_args()
    warnings.simplefilter("ignore", labelproof.InputWarning)
    if args.what == "text":
        for name in TEXTS:
            compare_encoders(name, *text_task(args.tasks, name))
        return
    print("| Set | Rows | Accuracy in float32 | Change | F1 in float32 | Change |")
    if args.cifar:
        images = read_dataset(f"cifar10n-worst:{args.cifar}").take(np.arange(args.images))
        compare_precisions("CIFAR-10N Worst", images, "dinov2-small", "@168")
    for name in "banking77", "sentiment":
        compare_precisions(name, text_task(args.tasks, name)[0], SENTENCES)


if __name__ == "__main__":
    main()
