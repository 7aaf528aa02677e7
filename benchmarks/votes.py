"""The consensus of real annotators, beside the majority, Dawid–Skene (crowd-kit) and CROWDLAB.

    python benchmarks/votes.py consensus DATA
    python benchmarks/votes.py scale

DATA is as in tasks.py, with cifar-n/ too. CROWDLAB gets held-out probabilities of a model of the
majority's labels, and is credited with the better of logistic regression and boosting.
"""

import argparse
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from tasks import features, load_task, read_set

import labelproof
from labelproof.io.named.cifar import read_label_file

SETS = ["labelme", "sentiment", "duck", "product", "weather", "cifar10n"]
BUSY = 30


def load_votes(folder, name):
    """The inputs or None, the options that read them, the truth, and the votes by row."""
    if name == "cifar10n":  # its three votes are not from the same three people
        task = load_task(folder, "cifar10n_worst")
        labels = read_label_file(Path(folder) / "cifar-n/CIFAR-10_human.pt")
        wide = pd.DataFrame({one: labels[f"random_label{one}"][: len(task.y)] for one in (1, 2, 3)})
        votes = wide.rename_axis("row").reset_index().melt("row", None, "annotator", "label")
        return task.x, {}, task.true, votes
    table, votes = read_set(folder, name), read_set(folder, f"{name}_votes")
    numbers = pd.Index(np.unique(table["gold"])).get_indexer
    rows = pd.Index(table["id"]).get_indexer(votes.pop("id"))
    votes = votes.assign(row=rows, label=numbers(votes["label"]))
    votes = votes.drop_duplicates(["row", "annotator"], keep="last")
    x = features(table) if features(table).shape[1] else None
    return x, {"text": "text"} if "text" in table else {}, numbers(table["gold"]), votes


def ours(x, options, true, votes):
    x = pd.DataFrame({"n": range(len(true))}) if x is None else x
    result = labelproof.check(
        x, votes=votes, **({"id": "n"} if "n" in getattr(x, "columns", ()) else options)
    )
    found = result.findings.issues
    return found.suggested, result.annotators.set_index("annotator"), found.annotations.given


def dawid_skene(votes):
    from crowdkit.aggregation import DawidSkene

    model = DawidSkene(n_iter=100).fit(votes.rename(columns={"row": "task", "annotator": "worker"}))
    errors, priors = model.errors_, model.priors_
    right = pd.Series([row[label] * priors[label] for (_, label), row in errors.iterrows()])
    skill = right.groupby(errors.index.get_level_values(0)).sum()
    return model.labels_.sort_index().to_numpy(), skill


def peer_probs(x, options, y, base):
    from peer_cleanlab import boosting, encoded, held_out_probs, tuned_logistic
    from tasks import Task

    vectors = encoded(Task(x, y, y, x[:5], y[:5], options))[0]
    model = tuned_logistic(vectors, y) if base == "logistic" else boosting(y, 0)
    return held_out_probs(model, vectors, y, 0)


def crowdlab(x, options, majority, votes, base):
    from cleanlab.multiannotator import get_label_quality_multiannotator

    wide = votes.pivot(index="row", columns="annotator", values="label")
    probs = peer_probs(x, options, majority, base)
    found = get_label_quality_multiannotator(
        wide, probs, return_detailed_quality=False, verbose=False
    )
    labels = found["label_quality"]["consensus_label"].to_numpy()
    return labels, found["annotator_stats"]["annotator_quality"]


def consensus(folder, names):
    accuracy, ranking = {}, {}
    for name in names:
        x, options, true, votes = load_votes(folder, name)
        right = (votes["label"] == true[votes["row"]]).groupby(votes["annotator"].astype(str))
        real = right.mean()[right.size() >= BUSY]
        labels, table, majority = ours(None, options, true, votes)
        found = {"votes only": (labels, table["accuracy"]), "Dawid–Skene": dawid_skene(votes)}
        if x is not None:
            labels, table, _ = ours(x, options, true, votes)
            found["with features"] = labels, table["accuracy"]
            bases = ["logistic", "boosting"][: 1 + (name == "labelme")]
            runs = [crowdlab(x, options, majority, votes, base) for base in bases]
            found["CROWDLAB"] = max(runs, key=lambda run: np.mean(run[0] == true))
        accuracy[name] = {"majority": np.mean(majority == true)}
        accuracy[name] |= {by: np.mean(labels == true) for by, (labels, _) in found.items()}
        ranking[name] = {
            by: spearmanr(real, skill.rename(str)[real.index]).statistic
            for by, (_, skill) in found.items()
        }
        table = table.loc[real.index]
        ranking[name] |= {
            "annotators": len(real),
            "covered": real.between(table["low"], table["high"]).mean(),
            "bias": (table["accuracy"] - real).mean(),
        }
    for figures in accuracy, ranking:
        print(pd.DataFrame(figures).T.to_string(float_format="%.3f"), end="\n\n")


def timed(by):
    """1,000,000 votes: five on each row, in ten classes, from 2,000 annotators."""
    random = np.random.default_rng(0)
    true, skill = random.integers(10, size=200_000), random.beta(5, 2, 2000)
    rows = np.repeat(np.arange(len(true)), 5)
    who = (random.integers(2000, size=len(true))[rows] + 37 * np.tile(range(5), len(true))) % 2000
    guesses = random.integers(10, size=len(rows))
    labels = np.where(random.random(len(rows)) < skill[who], true[rows], guesses)
    votes = pd.DataFrame({"row": rows, "annotator": who, "label": labels})
    if by == "labelproof":
        check, started = labelproof.check, time.process_time()
        result = check(votes=votes)
        found, _ = result.labels.sort_values("row")["suggested"].to_numpy(), result.annotators
    else:
        from crowdkit.aggregation import DawidSkene

        started, named = time.process_time(), votes.set_axis(["task", "worker", "label"], axis=1)
        found = DawidSkene().fit_predict(named).sort_index().to_numpy()
    seconds, peak = (
        time.process_time() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    return f"{by}: {seconds:.1f} CPU s, {peak / 1e6:.2f} GB, accuracy {np.mean(found == true):.4f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["consensus", "scale"])
    parser.add_argument("data", nargs="?")
    parser.add_argument("--sets", nargs="*", default=SETS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.part == "consensus":
        consensus(args.data, args.sets)
    else:
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            print(*pool.map(timed, ["labelproof", "crowd-kit"]), sep="\n")
