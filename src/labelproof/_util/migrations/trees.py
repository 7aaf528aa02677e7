"""Boosted trees of format 1, which were arrays, as LightGBM's model text."""

from itertools import zip_longest

import numpy as np

from labelproof._util.files import State


def as_lightgbm_text(trees: State, n_features: int) -> str:
    """One booster that has a logit for each class, and whose first round is the bias.

    `nodes` (m, 3) holds a feature and two children, counted from the root, with 0 at a leaf.
    `values` (m,) holds thresholds and leaf values, and `roots` (t, 2) each tree's start and class.
    """
    starts, classes = trees["roots"].T
    parts = (np.split(trees[name], starts[1:]) for name in ("nodes", "values"))
    by_class = [[_constant(bias)] for bias in trees["bias"]]
    for k, nodes, values in zip(classes, *parts, strict=True):
        by_class[k].append(_tree(nodes, values))
    rounds = zip_longest(*by_class, fillvalue=_constant(0.0))
    header = _fields(
        num_class=[len(by_class)],
        label_index=[0],
        max_feature_idx=[n_features - 1],
        feature_names=[f"Column_{at}" for at in range(n_features)],
        feature_infos=["none"] * n_features,
    )
    blocks = [f"Tree={at}\n{tree}" for at, tree in enumerate(t for one in rounds for t in one)]
    return "\n".join([f"tree\n{header}", *blocks, "end of trees\n"])


def _tree(nodes: np.ndarray, values: np.ndarray) -> str:
    """LightGBM numbers the splits from 0, and the leaves from -1 downwards."""
    split = nodes[:, 1] > 0
    number = np.where(split, split.cumsum() - 1, -(~split).cumsum())
    return _fields(
        num_leaves=[np.sum(~split)],
        num_cat=[0],
        split_feature=nodes[split, 0].tolist(),
        threshold=values[split].tolist(),
        left_child=number[nodes[split, 1]].tolist(),
        right_child=number[nodes[split, 2]].tolist(),
        leaf_value=values[~split].tolist(),
    )


def _constant(value: float) -> str:
    return _tree(np.zeros((1, 3), int), np.array([value]))


def _fields(**fields: list) -> str:
    return "".join(f"{name}={' '.join(map(str, values))}\n" for name, values in fields.items())
