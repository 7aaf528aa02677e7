"""The judge's constants. docs/methods/judge.md gives the equations that they enter."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    # Out-of-fold scores. A count of 0 turns its scorer or stage off.
    folds: int = 10
    neighbours: int = 30
    landmarks: int = 600
    forest_trees: int = 100
    few_rows: int = 20_000  # on more, the slower scorers add little
    pilot_gain: float = 3.0  # in log likelihood, which a costly scorer must add on a pilot
    self_training_rounds: int = 2

    # Flip rates. A class's rows are binned by rank, from the sure end.
    bins: tuple[float, ...] = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.55, 0.8, 1)
    overlap_slopes: tuple[float, ...] = (0.7, 1.4, 2.8, 5.6)
    overlap_heights: tuple[float, ...] = (0.01, 0.03, 0.1, 0.2, 0.35, 0.6, 1)
    overlapping_classes: float = 9  # how many others a class may overlap
    odd_pairs: float = 0.3  # how many pairs flip more often than all the others
    uneven_prior: float = 0.1  # that half of the pairs do
    clean_prior: float = 1 / 3
    predictable_z: float = 2.5  # standard errors by which the scores must find a class

    # Sums of many terms are Gaussian, so on a table the mixture counts half at this many columns.
    gaussian_columns: float = 100
    most_overlap: float = 0.25  # looser clusters come from weak scores, and show nothing
    shared_errors: float = 0.03  # how often sure scores are wrong, where the mixture counts

    # The precision of a class's bias, which keeps classes with like labels from merging.
    bias_precision: float = 1.0
    least_suspect: float = 0.1


CONSTANTS = Constants()
