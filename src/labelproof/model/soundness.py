"""Whether a loaded model's parts agree. It is all that guards a model saved with no checksum."""

import math
from collections.abc import Iterator

import numpy as np

from labelproof._util.state import State
from labelproof.features.table import TableEncoder
from labelproof.features.winsorise import Winsorised
from labelproof.model.model import Model

_WORDS = {"type", "name", "kind", "known", "vocabulary", "checkpoint", "precision", "prefix"}


def faults(model: Model, state: State) -> Iterator[str]:
    """What is wrong, in words. `state` is what `model` was built from."""
    classes, outputs = state["classes"], len(model.predictor.head[1])
    if not isinstance(classes, list) or not all(isinstance(c, str | int | float) for c in classes):
        yield "the classes are no list of labels"
    if len(set(map(str, classes))) != outputs or len(classes) != outputs:
        yield f"the weights are for {outputs} different classes, and it lists others"

    limits = model.thresholds
    optional = [one for one in (limits.novelty, limits.doubt, limits.error) if one is not None]
    if not all(map(_is_number, [*optional, limits.reject_rate, limits.max_error, limits.rows])):
        yield "a threshold is not a number"

    scales = model.novelty.scales
    if scales.keys() != {"energy", *model.novelty.distances} or not all(
        len(one) == 3 and all(map(_is_number, one)) and min(one[1:]) > 0 for one in scales.values()
    ):
        yield "the novelty score's scales are wrong"

    if not _holds_numbers(state["encoder"]):
        yield "the encoder has something else in place of a number"
    if not _reads_what_the_net_takes(model, state):
        yield "its columns are not those that the weights are for"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _holds_numbers(state: object, key: str = "") -> bool:
    if isinstance(state, dict):
        return all(_holds_numbers(one, name) for name, one in state.items() if name not in _WORDS)
    if isinstance(state, list):
        return all(_holds_numbers(one, key) for one in state)
    if isinstance(state, np.ndarray):
        return True
    return _is_number(state) and (key != "unit" or state > 0)  # type: ignore[operator]


def _reads_what_the_net_takes(model: Model, state: State) -> bool:
    net, described, schema = state["predictor"]["net"], state["encoder"], model.schema
    shape = net.get("members", [net])[0]["blueprint"]["shape"]
    if (bounds := model.novelty.bounds) is not None and shape != [bounds.shape[1]]:
        return False
    encoder = model.encoder.as_given if isinstance(model.encoder, Winsorised) else model.encoder
    if isinstance(encoder, TableEncoder):
        numeric = {one["name"] for one in described["columns"] if one["type"] == "numbers"}
        width = sum(column.width for column in encoder.columns.values())
        found = schema.kind, schema.features, set(schema.numeric), shape
        return found == ("table", tuple(encoder.columns), numeric, [width])
    if described["type"] == "vectors":
        return schema.kind == "vectors" and shape == [schema.width] == [len(described["mean"])]
    if described["type"] == "pixels" and shape != list(vars(encoder).values()):
        return False
    return schema.kind == "images"
