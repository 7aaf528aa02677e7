"""Out-of-fold scores from the scorers that are worth their time on this data."""

from dataclasses import dataclass, field

import numpy as np

from labelproof.labels.posterior import likelihood
from labelproof.labels.scorers.folds import TrainingSplit
from labelproof.labels.scorers.neighbors import neighbour_votes
from labelproof.labels.scorers.ridge import PILOT_ROWS, Ridge, kernel_ridge, linear_ridge
from labelproof.labels.scorers.trees import (
    Boosted,
    boost,
    boost_briefly,
    forest_scores,
    trees_per_round,
)
from labelproof.labels.stacking import fit_stack

TREE_SCORERS = "forest", "boosting"
# Boosting grows a tree for each class in each round, so past a few the forest must lead as well.
FEWEST_ROWS_TO_BOOST, FEW_CLASSES, CLEAR_LEAD = 500, 10, 0.01
NARROW = 600  # on more columns, a kernel of a few landmarks sees less than the linear ridge does
MOST_CLASSES = 60  # trees cost time for each class, so more classes get none
PILOT_ENTRIES = 40_000_000  # rows × columns × trees in a round


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Each scorer's values (n, K) by name, and the fitted scorers that are used again."""

    scores: dict[str, np.ndarray]
    ridges: dict[str, Ridge] = field(default_factory=dict)
    boosted: Boosted | None = None


def out_of_fold_scores(split: TrainingSplit, table: bool) -> OutOfFold:
    """`table` is false for embeddings and pixels, whose columns mean nothing one by one."""
    constants, ridges = split.constants, {"linear": linear_ridge(split)}
    few = len(split.labelled) <= constants.few_rows
    narrow = split.x.shape[1] <= NARROW
    boosting_will_do = table and split.n_classes <= FEW_CLASSES
    if narrow and constants.landmarks and (few or (not boosting_will_do and _kernel_adds(split))):
        ridges["kernel"] = kernel_ridge(split)
    scores = {name: ridge.scores() for name, ridge in ridges.items()}
    if few and constants.neighbours and not table:
        scores["neighbours"] = neighbour_votes(split)
    if not table or split.n_classes > MOST_CLASSES:
        return OutOfFold(scores, ridges)

    trees_add = _can_boost(split) and _boosting_adds(split, scores)
    if few and constants.forest_trees and (narrow or trees_add):
        best = max(_agreement(one, split.y) for one in scores.values())
        scores["forest"] = forest_scores(split)
        trees_add &= boosting_will_do or _agreement(scores["forest"], split.y) > best + CLEAR_LEAD
    boosted = boost(split) if trees_add else None
    return OutOfFold(scores | ({"boosting": boosted.scores} if boosted else {}), ridges, boosted)


def _can_boost(split: TrainingSplit) -> bool:
    rows = split.labelled
    groups, classes = (len(np.unique(one[rows])) for one in (split.groups, split.y))
    return len(rows) >= FEWEST_ROWS_TO_BOOST and groups >= 5 and classes > 1


def _kernel_adds(split: TrainingSplit) -> bool:
    pilot = split.sample(PILOT_ROWS)
    linear, kernel = (fit(pilot).scores() for fit in (linear_ridge, kernel_ridge))
    return _gain([linear], kernel, pilot.y) > split.constants.pilot_gain


def _boosting_adds(split: TrainingSplit, scores: dict[str, np.ndarray]) -> bool:
    size = max(PILOT_ROWS, PILOT_ENTRIES // (split.x.shape[1] * trees_per_round(split)))
    if not _can_boost(pilot := split.sample(size)):
        return False
    held, logits = boost_briefly(pilot)
    others = [one[split.labelled[held]] for one in scores.values()]
    return _gain(others, logits, pilot.y[held]) > split.constants.pilot_gain


def _gain(scores: list[np.ndarray], rival: np.ndarray, y: np.ndarray) -> float:
    """The log likelihood of the labels that `rival` adds to a stack of the others."""
    labels = likelihood(np.eye(rival.shape[1]), y)
    without, within = (
        fit_stack(members, labels).log_likelihood(members, labels)
        for members in (scores, [*scores, rival])
    )
    return within - without


def _agreement(scores: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean((scores.argmax(axis=1) == y)[y >= 0]))
