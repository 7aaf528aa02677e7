"""Real annotators' votes, beside crowd-kit's Dawid–Skene and cleanlab's CROWDLAB and ActiveLab."""

import numpy as np
import pandas as pd
from cleanlab.multiannotator import get_active_learning_scores, get_label_quality_multiannotator
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression

import labelproof
from benchmarks import peers
from benchmarks.tasks import features, load_task, read_set
from benchmarks.trial import timed
from labelproof.io.named.cifar import read_label_file

BUSY = 30  # the votes that an annotator needs to be scored
VOTES_A_ROW, MOST_OF_ALL = 3, 0.7  # the whole budget of a replay


def load_votes(folder, name):
    """The inputs or None, the options that read them, the truth, and the votes by row."""
    if name == "cifar10n":  # its three votes are not from the same three people
        task = load_task(folder, "cifar10n_worst")
        labels = read_label_file(folder / "cifar-n/CIFAR-10_human.pt")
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


def _rows(x, count, **options):
    """The keywords that give labelproof the inputs, or mere ids where there are none."""
    ids = {"data": pd.DataFrame({"n": range(count)}), "id": "n"}
    return ids if x is None else {"data": x, **options}


def _column(result, name):
    return result.labels.sort_values("row")[name].to_numpy(int)


def dawid_skene(votes):
    from crowdkit.aggregation import DawidSkene  # late, to keep its memory out of labelproof's peak

    return DawidSkene(n_iter=100), votes.rename(columns={"row": "task", "annotator": "worker"})


def crowdlab(vectors, majority, votes, base):
    """Its consensus and annotator quality, from held-out probabilities of the majority's labels."""
    model = peers.base_model(base, vectors, majority, 0)
    wide = votes.pivot(index="row", columns="annotator", values="label")
    probs = peers.held_out_probs(model, vectors, majority, 0)
    found = get_label_quality_multiannotator(wide, probs, return_detailed_quality=False)
    labels = found["label_quality"]["consensus_label"].to_numpy()
    return labels, found["annotator_stats"]["annotator_quality"]


def consensus(trial):
    """The accuracy of the consensus, and how well each annotator's accuracy is estimated."""
    x, options, true, votes = load_votes(trial.data, trial.set)
    right = (votes["label"] == true[votes["row"]]).groupby(votes["annotator"].astype(str))
    real = right.mean()[right.size() >= BUSY]
    shown = x if trial.method == "with features" else None
    result, figures = labelproof.check(**_rows(shown, len(true), **options), votes=votes), {}
    if trial.method == "majority":
        return {"accuracy": np.mean(_column(result, "given") == true)}
    if trial.method == "Dawid-Skene":
        model, named = dawid_skene(votes)
        labels, errors = model.fit(named).labels_.sort_index().to_numpy(), model.errors_
        hits = [row[label] * model.priors_[label] for (_, label), row in errors.iterrows()]
        skill = pd.Series(hits).groupby(errors.index.get_level_values(0)).sum()
    elif trial.method == "CROWDLAB":
        vectors, bases = (
            peers.encoded(x, **options)[0],
            ["logistic", "boosting"][: 1 + (trial.set == "labelme")],
        )
        runs = [crowdlab(vectors, _column(result, "given"), votes, base) for base in bases]
        labels, skill = max(runs, key=lambda run: np.mean(run[0] == true))
    else:
        table = result.annotators.set_index("annotator").loc[real.index]
        labels, skill = _column(result, "suggested"), table["accuracy"]
        covered = real.between(table["low"], table["high"]).mean()
        figures = {"annotators": len(real), "covered": covered, "bias": (skill - real).mean()}
    ranking = spearmanr(real, skill.rename(str)[real.index]).statistic
    return figures | {"accuracy": np.mean(labels == true), "rank_correlation": ranking}


def activelab(x, cast, seed):
    wide = cast.pivot(index="row", columns="annotator", values="label")
    new, y = np.setdiff1d(np.arange(len(x)), wide.index), wide.mode(axis=1)[0].to_numpy(int)
    model = LogisticRegression(C=0.01, max_iter=1000)
    probs = peers.held_out_probs(model, x[wide.index], y, seed)
    unseen = model.fit(x[wide.index], y).predict_proba(x[new]) if len(new) else None
    scores = np.concatenate(get_active_learning_scores(wide, probs, unseen))
    return np.r_[wide.index, new][np.argsort(scores, kind="stable")]


def replay(trial):
    """The accuracy of labelproof's consensus, after a share of the budget is spent on real votes.

    A pick reveals one more of a row's votes. Each round spends a tenth, the first at random.
    """
    x, options, true, votes = load_votes(trial.data, trial.set)
    x, seed = None if x is None else peers.encoded(x, **options)[0], trial.seed
    votes, rows = votes.sample(frac=1, random_state=seed), _rows(x, len(true))
    place, supply = votes.groupby("row").cumcount().to_numpy(), np.bincount(votes["row"])
    step = int(min(VOTES_A_ROW * len(true), MOST_OF_ALL * len(votes)) / 10)
    asked, cast, random = np.zeros(len(true), int), None, np.random.default_rng(seed)
    for _ in range(int(trial.condition.removesuffix("%")) // 10):
        if trial.method == "random" or cast is None:
            order = random.permutation(len(true))
        elif trial.method == "ActiveLab":
            order = activelab(x, cast, seed)
        else:
            order = labelproof.next_rows(**rows, n=len(true), votes=cast, seed=seed)[
                "row"
            ].to_numpy()
        asked[order[(asked < supply)[order]][:step]] += 1
        cast = votes[place < asked[votes["row"]]]
    result = labelproof.check(**rows, votes=cast, seed=seed)
    return {"accuracy": np.mean(_column(result, "suggested") == true)}


def speed(trial):
    """Made-up votes: five on each row, in ten classes, from 2,000 annotators."""
    random = np.random.default_rng(0)
    true, skill = random.integers(10, size=int(trial.set) // 5), random.beta(5, 2, 2000)
    rows = np.repeat(np.arange(len(true)), 5)
    who = (random.integers(2000, size=len(true))[rows] + 37 * np.tile(range(5), len(true))) % 2000
    guesses = random.integers(10, size=len(rows))
    labels = np.where(random.random(len(rows)) < skill[who], true[rows], guesses)
    votes = pd.DataFrame({"row": rows, "annotator": who, "label": labels})
    if trial.method == "labelproof":
        check = labelproof.check  # imported off the clock
        found, seconds = timed(lambda: _column(check(votes=votes), "suggested"))
    else:
        model, named = dawid_skene(votes)
        found, seconds = timed(lambda: model.fit_predict(named).sort_index())
    return {"seconds": seconds, "accuracy": np.mean(found == true)}
