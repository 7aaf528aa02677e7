"""The part of make.py that saves models. It too runs only against commit 5dd4a6c."""

import json
import lzma
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import nn

import labelproof
from labelproof.model.store import save
from labelproof.training.auto import boosting, recipe

rng = np.random.default_rng(0)
WORDS = ["purr", "nap", "bark", "fetch", "hop", "dig"]
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}


def small(name):
    return labelproof.learners[name](mlp={"width": 8})


@dataclass(frozen=True, kw_only=True)
class Repeating(labelproof.Method):
    """Every weight array repeats 61 values, so that a net of any size packs into a few kB."""

    judges_labels: bool = False

    @torch.no_grad()
    def train(self, run):
        (member,) = run.new_members(1)
        for weights in member.net.parameters():
            values = weights.flatten()[:61].numpy() + 0.01 * rng.normal(size=61)[: weights.numel()]
            weights.copy_(torch.tensor(np.resize(values, weights.shape)))
        for layer in member.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 1.0
        member.train()(run.view(torch.arange(run.n), "plain"))


def vectors(y):
    return (2 * np.eye(3, 5)[y] + rng.normal(size=(len(y), 5))).astype(np.float32)


def images(y, side=5):
    noise = rng.integers(170, size=(len(y), side, side, 3))
    return (noise + 80 * np.eye(3)[y][:, None, None]).astype(np.uint8)


def texts(y):
    words = [[*rng.choice(WORDS[2 * k : 2 * k + 2], 2), *rng.choice(WORDS, 2)] for k in y]
    return pd.DataFrame({"note": map(" ".join, words)})


def table(y):
    """Stripes that trees find and a short training does not, with categories and blanks."""
    size = (y + 2 * rng.integers(4, size=len(y)) + rng.uniform(size=len(y))).round(2)
    age = np.where(rng.uniform(size=len(y)) < 0.2, np.nan, rng.normal(y).round(2))
    home = rng.choice(["farm", "flat", "forêt", ""], len(y))
    return pd.DataFrame({"size": size, "age": age, "home": home})


def write_encoders():
    torch.manual_seed(0)
    shared = TINY | {"initializer_range": 0.5}
    config = transformers.Dinov2Config(image_size=16, patch_size=8, **shared)
    transformers.Dinov2Model(config).save_pretrained("pretrained_images/encoder")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    config = transformers.BertConfig(vocab_size=len(words), max_position_embeddings=12, **shared)
    transformers.BertModel(config).save_pretrained("pretrained_sentences/encoder")
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    tokenizer.save_pretrained("pretrained_sentences/encoder")


def write_model(name, make, rows=120, classes=("cat", "dog", "été"), **options):
    y, folder = np.arange(rows) % len(classes), Path(name)
    folder.mkdir(exist_ok=True)
    x, labels, new = make(y), np.array(classes)[y], make(y[:12])
    if name == "pixels":
        new = images(y[:12], side=9)
    if (folder / "encoder").exists():
        options["encoder"] = f"{name}/encoder"
    options = {"learner": small("ce"), "epochs": 6, "rehearsal": False} | options
    if isinstance(x, pd.DataFrame):
        model = labelproof.train(x.assign(kind=labels), label="kind", **options).model
        new.to_csv(path := folder / "rows.csv", index=False)
    else:
        model = labelproof.train(x, labels, **options).model
        np.savez(path := folder / "rows.npz", x=new)
    if packed := isinstance(options["learner"], Repeating):
        # A covariance of so many features would not pack. A model may lack that part.
        parts = {"distances": model.novelty.distances, "scales": model.novelty.scales}
        kept = {k: {n: v for n, v in one.items() if n != "features"} for k, one in parts.items()}
        model = replace(model, novelty=replace(model.novelty, **kept))
    assert (model.predictor.trees is not None) == (name == "boosted_trees")
    save(model, folder)

    model = labelproof.load(folder, module=options.get("net") if name == "own_module" else None)
    model.predict(path).round(5).to_csv(folder / "expected.csv", index=False)
    model.predict_proba(path).round(5).to_csv(folder / "probabilities.csv", index=False)
    description = (folder / "model.json").read_text("utf-8")
    description = description.replace(json.dumps(str(folder.resolve() / "encoder")), '"$ENCODER"')
    (folder / "model.json").write_text(description, "utf-8")
    if packed:
        weights = folder / "model.safetensors"
        (folder / "model.safetensors.xz").write_bytes(lzma.compress(weights.read_bytes(), preset=1))
        weights.unlink()


def main(folder):
    folder.mkdir()
    os.chdir(folder)
    write_encoders()
    write_model("vectors", vectors, classes=(3, 5, 8))
    write_model("table", table)
    write_model("tfidf", texts, text="note")
    write_model("pixels", images, net="mlp")
    write_model("pretrained_images", images)
    write_model("pretrained_sentences", texts, text="note")
    write_model("ensemble", vectors, learner=small("dividemix"))
    write_model("neck", vectors, learner=small("br"))
    own = nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 2))
    write_model("own_module", vectors, classes=(False, True), net=own)
    for net in ("convnet", "preact-resnet18", "preact-resnet50"):
        write_model(net, images, learner=Repeating(), net=net)

    # `auto` has no settings, so its parts are shrunk in place.
    recipe.fit_to_targets = partial(recipe.fit_to_targets, width=8)
    boosting.HistGradientBoostingClassifier = lambda **_: HistGradientBoostingClassifier(
        max_iter=8, learning_rate=0.5, max_leaf_nodes=10, min_samples_leaf=5, early_stopping=True
    )
    write_model("boosted_trees", table, rows=800, classes=("no", "yes"), learner="auto")
