"""Boosted trees as plain arrays, so that they are saved without pickle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from labelproof._util.state import State

# In pairs of a row and a tree. NumPy takes as long for this many as Numba takes to start.
_WORTH_COMPILING = 10_000_000
_BULK_ROWS = 1000
_PAIRS_AT_ONCE = 1 << 15


@dataclass(frozen=True, eq=False)
class Trees:
    """Each tree adds a leaf's value to one class's logit.

    `nodes` (m, 3) holds a column and the two children, counted from the tree's root, with 0 at a
    leaf. `values` (m,) is a split's threshold or a leaf's value. `roots` (t, 2) holds each tree's
    first node and its class.
    """

    nodes: np.ndarray
    values: np.ndarray
    roots: np.ndarray
    bias: np.ndarray

    @classmethod
    def from_lightgbm(cls, dump: Mapping[str, Any], n_classes: int) -> "Trees":
        """From `Booster.dump_model()`, for numbers without gaps. Two classes have one logit."""
        nodes: list[list[int]] = []
        values, roots, per_round = [], [], dump["num_tree_per_iteration"]
        for number, tree in enumerate(dump["tree_info"]):
            roots.append([len(nodes), n_classes - per_round + number % per_round])
            queue = [tree["tree_structure"]]
            for node in queue:
                if "leaf_value" in node:
                    nodes.append([0, 0, 0])
                    values.append(node["leaf_value"])
                else:
                    nodes.append([node["split_feature"], len(queue), len(queue) + 1])
                    values.append(node["threshold"])
                    queue += [node["left_child"], node["right_child"]]
        leaves = np.array(values, np.float64)
        return cls(np.array(nodes, np.int32), leaves, np.array(roots), np.zeros(n_classes))

    @classmethod
    def weighted_sum(cls, members: Sequence["Trees"], weight: float) -> "Trees":
        starts = np.cumsum([0, *(len(member.nodes) for member in members[:-1])])
        joined = cls(
            np.concatenate([member.nodes for member in members]),
            np.concatenate([member.values for member in members]),
            np.concatenate(
                [m.roots + np.array([s, 0]) for m, s in zip(members, starts, strict=True)]
            ),
            weight * np.sum([member.bias for member in members], axis=0),
        )
        return replace(joined, values=joined.values * np.where(joined.nodes[:, 1], 1, weight))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Logits (n, K) with a mean of 0, so that they move Energy only by their confidence."""
        logits = np.tile(self.bias, (len(x), 1))
        x = np.require(x, np.float32, ["C", "W"])
        self._walked[0] += len(x) * len(self.roots) * (len(x) >= _BULK_ROWS)
        if len(x) >= _BULK_ROWS and self._walked[0] > _WORTH_COMPILING:
            _compiled()(x, self.nodes, self.values, self.roots, logits)
        else:
            step = max(1, _PAIRS_AT_ONCE // len(self.roots))
            for start in range(0, len(x), step):
                logits[start : start + step] += self._leaf_sums(x[start : start + step])
        return (logits - logits.mean(axis=1, keepdims=True)).astype(np.float32)

    def _leaf_sums(self, x: np.ndarray) -> np.ndarray:
        """Every row goes down every tree together, a level at a time."""
        columns, children, classes = self._flat
        leaves = np.empty(len(x) * len(self.roots))
        pairs, at = np.arange(len(leaves)), np.tile(self.roots[:, 0], len(x))
        rows = np.repeat(np.arange(len(x)) * x.shape[1], len(self.roots))
        while len(pairs):
            for _ in range(3):  # finding the pairs that have arrived costs as much as a step
                at = children.take(
                    2 * at + (x.take(rows + columns.take(at)) > self.values.take(at))
                )
            leaves[pairs] = self.values.take(at)
            going = np.flatnonzero(children.take(2 * at) != at)
            pairs, at, rows = pairs.take(going), at.take(going), rows.take(going)
        return leaves.reshape(len(x), -1) @ classes

    @cached_property
    def _flat(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each node's column and children, where a leaf is its own child, and each tree's class."""
        places, starts = np.arange(len(self.nodes)), np.sort(self.roots[:, 0])
        root, splits = starts[starts.searchsorted(places, "right") - 1], self.nodes[:, 1] > 0
        children = np.where(splits[:, None], root[:, None] + self.nodes[:, 1:], places[:, None])
        classes = self.roots[:, 1:] == np.arange(len(self.bias))
        return (
            np.where(splits, self.nodes[:, 0], 0).astype(np.intp),
            children.ravel(),
            classes * 1.0,
        )

    @cached_property
    def _walked(self) -> list[int]:
        """How many pairs have come in bulk, as a long file's do."""
        return [0]

    def state(self) -> State:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_state(cls, state: State) -> "Trees":
        return cls(**state)


@cache
def _compiled() -> Any:
    import numba

    # Not cached, since that writes to the install or the home folder.
    return numba.njit(nogil=True, boundscheck=True)(_add_leaves)


def _add_leaves(
    x: np.ndarray, nodes: np.ndarray, values: np.ndarray, roots: np.ndarray, logits: np.ndarray
) -> None:
    for start in range(0, len(x), 256):  # a block of rows and one tree fit in the cache
        for tree in range(len(roots)):
            root, label = roots[tree, 0], roots[tree, 1]
            for row in range(start, min(start + 256, len(x))):
                at = root
                while nodes[at, 1]:
                    at = root + nodes[at, 1 + (x[row, nodes[at, 0]] > values[at])]
                logits[row, label] += values[at]
