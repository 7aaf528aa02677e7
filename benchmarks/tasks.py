"""The noisy-label tasks that the benchmarks share. Only pandas reads them, so any release can run.

The data folder has uci/ (the raw UCI files), tasks/ (the sets that docs/results/labels.md lists, as
NAME.csv.gz), arrays/ and emb/ (see embed_cifar.sh), and the official fashion-mnist/ and cifar-n/.
"""

import gzip
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

# The file, and the position of its label.
UCI = {
    "banknote": ("data_banknote_authentication.txt", 4),
    "wdbc": ("wdbc.data", 1),
    "magic": ("magic04.data", 10),
    "adult": ("adult.data", 14),
    "letter": ("letter-recognition.data", 0),
}
PMLB = ["credit_g", "yeast", "car", "wine_quality_white", "churn", "page_blocks", "krkopt"]
TABLES = [*PMLB, *UCI]
NOISE = ["clean", "10%", "30%", "one-way"]
# The column of noisy labels, and the test file.
PEOPLE = {
    "sentiment": ("one_vote", "sentiment_test"),
    "labelme": ("one_vote", "labelme_test"),
    "agnews_med": ("label", "agnews_test"),
    "hausa": ("label", "hausa_test"),
}
EARLIER = [*PEOPLE, "cifar10n_aggregate", "cifar10n_worst"]
# Labels by rules and LLMs: the file, the column of noisy labels, and the texts.
MACHINES = {
    "youtube_rules": ("rules_youtube.csv", "label", ["text"]),
    "semeval_llm": ("llm_semeval_relations.csv", "label", ["span"]),
    "semeval_llm_sentences": ("llm_semeval_relations.csv", "label", ["text", "entity1", "entity2"]),
    "semeval_rules": ("llm_semeval_relations.csv", "label_rules", ["span"]),
    "cebab_llm": ("llm_cebab_aspects.csv", "label", ["text", "aspect"]),
    "llmbar_llm": ("pairs_llmbar.jsonl", "label", ["prompt", "response_1", "response_2"]),
}
REAL = [*EARLIER, *MACHINES]
# Made-up classes that lie apart, with 10% wrong labels. And Banking77, with none added.
MANY = [*(f"{count}_classes" for count in (10, 65, 300, 1000)), "banking77_few"]
CIFAR_ROWS, CIFAR_TEST_ROWS = 10_000, 2_000
# These took no part in the design of the judge.
UNSEEN = {"car", "churn", "krkopt", "wine_quality_white", "banknote"}
UNSEEN |= {"cifar10n_aggregate", "semeval_rules", "cebab_llm", "llmbar_llm"}


@dataclass(frozen=True)
class Task:
    """Labels are class numbers. `true` is for scoring, and for playing the reviewer."""

    x: object
    y: np.ndarray
    true: np.ndarray
    x_test: object
    y_test: np.ndarray
    options: dict = field(default_factory=dict)

    @property
    def wrong(self):
        return self.y != self.true


def load_task(folder, name, noise="own", seed=0):
    """A table gives a random 30% of its rows to the test, and the rest get the `noise`."""
    if name.startswith("cifar"):
        train, test = (np.load(folder / f"emb/{one}.npz") for one in (name, "cifar10_test"))
        return Task(
            *(train[key][:CIFAR_ROWS] for key in ("x", "y", "y_true")),
            *(test[key][:CIFAR_TEST_ROWS] for key in ("x", "y")),
        )
    if name.startswith("fashion"):
        return _fashion(
            folder, int(name.partition("_")[2]), noise, np.random.default_rng([seed, 7])
        )
    if name in MANY:
        return _many_classes(folder, name, np.random.default_rng([seed, 7]))
    if name in MACHINES:
        return _machine_labelled(folder, *MACHINES[name], seed)
    if name in PEOPLE:
        train, test = (read_set(folder, one) for one in (name, PEOPLE[name][1]))
        numbers = pd.Index(np.unique(train["gold"])).get_indexer
        y, true, y_test = map(numbers, (train[PEOPLE[name][0]], train["gold"], test["gold"]))
        options = {"text": "text"} if "text" in train else {}
        return Task(features(train), y, true, features(test), y_test, options)

    table, random = read_table(folder, name), np.random.default_rng([seed, 7])
    true = np.unique(table.pop("label"), return_inverse=True)[1]
    test, train = np.split(random.permutation(len(true)), [int(0.3 * len(true))])
    x, x_test = (table.take(rows).reset_index(drop=True) for rows in (train, test))
    return Task(x, _noisy(true[train], noise, random), true[train], x_test, true[test])


def _machine_labelled(folder, file, label, texts, seed):
    """The inputs are joined as one text. A set with no training split tests on 30% of its rows."""
    path = folder / f"tasks/{file}.gz"
    if "jsonl" in file:
        table = pd.read_json(path, lines=True, dtype=False)
    else:
        table = pd.read_csv(path, keep_default_na=False)
    if "span" in texts:
        table["span"] = list(map(_span, table["text"], table["entity1"], table["entity2"]))
    train, test = table["split"] == "train", table["split"] == "test"
    if not train.any():  # CEBaB's edits of one review stay on one side
        groups = pd.factorize(table["id"].astype(str).str.replace(r"\d{3}__.*", "", regex=True))[0]
        test = (np.random.default_rng([seed, 7]).random(groups.max() + 1) < 0.3)[groups]
        train = ~test
    numbers = pd.Index(np.unique(table["truth"])).get_indexer
    y, true = numbers(table[label]), numbers(table["truth"])
    x, train = table[texts].agg(" ".join, axis=1).to_frame("text"), train & (y >= 0)
    x_train, x_test = (x[rows].reset_index(drop=True) for rows in (train, test))
    return Task(x_train, y[train], true[train], x_test, true[test], {"text": "text"})


def _many_classes(folder, name, random):
    if name == "banking77_few":
        table = read_set(folder, "banking77").sample(frac=1, random_state=random)
        table = table.groupby(label := table.columns[-1]).head(10).reset_index(drop=True)
        y = np.unique(table[label], return_inverse=True)[1]
        return Task(table[["text"]], y, y, None, None, {"text": "text"})
    classes = int(name.partition("_")[0])
    true = np.arange(min(100 * classes, max(6500, 20 * classes))) % classes
    x = 1.2 * random.normal(size=(classes, 20))[true] + random.normal(size=(len(true), 20))
    return Task(pd.DataFrame(x).add_prefix("f"), _noisy(true, "10%", random), true, None, None)


def _fashion(folder, rows, noise, random):
    x, true = (
        np.frombuffer(
            gzip.decompress((folder / f"fashion-mnist/train-{name}-ubyte.gz").read_bytes()),
            np.uint8,
        )[skip:]
        for name, skip in (("images-idx3", 16), ("labels-idx1", 8))
    )
    true = true[:rows].astype(int)
    return Task(x.reshape(-1, 28, 28, 1)[:rows], _noisy(true, noise, random), true, None, None)


def _span(text, *entities):
    """The words from one entity to the other, which a bag of words cannot find by itself."""
    starts = [max(0, text.find(one)) for one in entities]
    return text[min(starts) : max(at + len(one) for at, one in zip(starts, entities, strict=True))]


def read_set(folder, name):
    return pd.read_csv(folder / f"tasks/{name}.csv.gz", keep_default_na=False)


def features(table):
    return table.drop(columns=["id", "gold", "label", "one_vote", "majority"], errors="ignore")


def read_table(folder, name):
    if name in PMLB:
        return read_set(folder, f"pmlb_{name}")
    file, label = UCI[name]
    table = pd.read_csv(folder / "uci" / file, header=None, skipinitialspace=True)
    table = table.drop(columns=[0] * (name == "wdbc"))  # its ids
    return table.rename(columns=lambda at: "label" if at == label else f"x{at}")


def _noisy(true, noise, random):
    """Symmetric noise moves a label to any other class. One-way noise moves 30% of the second
    largest class to the largest."""
    draw, classes = random.random(len(true)), true.max() + 1
    if noise == "one-way":
        largest, second = np.argsort(-np.bincount(true))[:2]
        return np.where((true == second) & (draw < 0.3), largest, true)
    rate = 0 if noise == "clean" else float(noise.removesuffix("%")) / 100
    return np.where(draw < rate, (true + random.integers(1, classes, len(true))) % classes, true)
