"""A saved model of format 1, as format 2."""

import math

from labelproof._util.migrations.trees import as_lightgbm_text
from labelproof._util.state import State

FORMAT = 2


def upgrade(model: State) -> None:
    """Change `model` in place. Fields that the first release lacked get the values it implied."""
    if model["format"] == FORMAT:
        return
    model["novelty"].setdefault("leeway", None)
    model["thresholds"].setdefault("measured", False)
    encoder, usual = model["encoder"], model["encoder"].pop("usual", None)
    for column in encoder.get("columns", []):
        if column["type"] == "categories":
            column.setdefault("others", 0.0)
        if column["type"] == "text" and column["model"]["type"] == "sentences":
            column["model"] = {"prefix": "", "precision": None} | column["model"]
    if encoder["type"] == "pretrained-images":
        outer = {name: encoder.pop(name) for name in ("type", "scaler")}
        encoder = outer | {"model": {"type": "image-model", "precision": None} | encoder}
    model["encoder"] = {"transform": encoder, "usual": usual}
    if trees := model["predictor"]["trees"]:
        text = as_lightgbm_text(trees, n_features=_net_config(model)["shape"][0])
        model["predictor"]["trees"] = {"boosters": [text.encode()], "weight": 1.0}


def check_unsealed(model: State) -> None:
    """The first release saved no checksum of model.json. Raise ValueError if its parts disagree."""
    config, encoder, schema = _net_config(model), model["encoder"], model["schema"]
    columns, scales = encoder.get("columns", []), model["novelty"]["scales"]
    numeric = [column for column in columns if column["type"] == "numbers"]
    numbers = [one for one in model["thresholds"].values() if one is not None]
    numbers += [one["mean"] for one in numeric] + [mean for mean, _, _ in scales.values()]
    positive = [one["unit"] for one in numeric] + [n for one in scales.values() for n in one[1:]]
    shapes = [config["shape"]]
    if (bounds := model["novelty"]["bounds"]) is not None:
        shapes.append([bounds.shape[1]])
    if encoder["type"] == "pixels":
        shapes.append([encoder[side] for side in ("height", "width", "channels")])
    elif schema["kind"] != "images":
        shapes.append([schema["width"] or sum(map(_width, columns))])
    names = [[column["name"] for column in some] for some in (columns, numeric)]
    classes = len(model["classes"]), len(set(map(str, model["classes"])))
    if classes != (config["n_classes"],) * 2:
        raise ValueError("its classes are not those of the weights")
    if names != [schema["features"], schema["numeric"]] or shapes.count(shapes[0]) < len(shapes):
        raise ValueError("its columns are not those of the weights")
    if not all(map(math.isfinite, numbers + positive)) or min(positive) <= 0:
        raise ValueError("a threshold or a scale is out of range")
    if scales.keys() != {"energy", *model["novelty"]["distances"]}:
        raise ValueError("a scale of the novelty score is missing")


def _net_config(model: State) -> State:
    net = model["predictor"]["net"]
    return net.get("members", [net])[0]["blueprint"]


def _width(column: State) -> int:
    if column["type"] == "text":
        return len(column["scaler"]["mean"])
    return 1 + (len(column["known"]) if "known" in column else column["indicator"])
