"""Tests that turn close and equal rows into sets of duplicates, for every kind of input."""

import numpy as np
from scipy.special import lambertw

from labelproof._util.blocks import row_blocks, squared_norms
from labelproof.rows.groups import components, first_occurrence

CANDIDATES = 16  # neighbours that are tested for each row. A set must be smaller than this
_FDR = 0.02  # the false discovery rate among rows with a gap
_WIDESPREAD = 0.25  # with this share of the rows in sets, weaker evidence will do for the rest
_LEAST_RATIO = 2.0  # of the distance to the next row, to that between near-duplicates
_DISTANCE_FLOOR = 0.005  # of the usual distance between close rows: below it, all count as equal
_RARE = 0.02  # the chance of a repeat, below which one repeat is evidence enough
_BEYOND_DOUBT = 1e-10
_MOST_TYPICAL_REPEATS = 20
_FEWEST_DISTINCT = 100  # fewer rows, each repeated as often, are a designed experiment
_BANDS = 12


def gap_links(
    others: np.ndarray, closeness: np.ndarray, least_gap: float, differing: np.ndarray | None = None
) -> np.ndarray:
    """Links (m, 2) between rows that are much closer to each other than to any other row.

    `closeness` (n, k) is on a log scale, to the rows `others`. Among independent rows, the drop
    after the j-th closest is exponential, with a mean of 1 / (j × the dimension). A set of
    duplicates ends in a far larger drop, and a dense cluster has none. The number of cells in
    which a row differs from its closest, `differing` (n,), bounds the dimension there.
    """
    if others.shape[1] < 2:
        return np.empty((0, 2), np.intp)
    others = np.take_along_axis(others, np.argsort(-closeness, axis=1), axis=1)
    drops = np.diff(np.sort(-closeness, axis=1), axis=1)
    # The last candidates are not reliably the next closest, so a drop to them means little.
    drops = drops[:, : 3 * others.shape[1] // 4]
    last, gap = drops.argmax(axis=1), drops.max(axis=1)
    places = np.arange(drops.shape[1])
    beyond = places > last[:, None]
    dimension = beyond.sum() / max((drops * (places + 1))[beyond].sum(), 1e-6)
    if differing is not None:
        dimension = np.minimum(differing, np.sqrt(differing * dimension))
    apart = _benjamini_hochberg(np.where(gap >= least_gap, gap * dimension, 0), _FDR)
    if apart.mean() >= _WIDESPREAD:
        apart = _benjamini_hochberg(np.where(gap >= least_gap / 3, gap * dimension, 0), 5 * _FDR)
    rows, place = np.nonzero(apart[:, None] & ~beyond)
    return mutual(np.column_stack([rows, others[rows, place]]), len(others))


def distance_links(
    points: np.ndarray, others: np.ndarray, differing: np.ndarray | None = None
) -> np.ndarray:
    """`gap_links` by the distances between `points`."""
    squares = np.empty(others.shape, np.float32)
    for rows in row_blocks(points, 256):
        squares[rows] = squared_norms(points.take(others[rows], axis=0) - points[rows, None])
    squares += _DISTANCE_FLOOR**2 * np.median(squares[:, -1]) + np.finfo(np.float32).tiny
    return gap_links(others, -np.log(squares) / 2, np.log(_LEAST_RATIO), differing)


def _benjamini_hochberg(evidence: np.ndarray, fdr: float) -> np.ndarray:
    """The discoveries among tests with `evidence` -log p, at this false discovery rate."""
    strongest = -np.sort(-evidence)
    needed = np.log(len(evidence) / (fdr * np.arange(1, len(evidence) + 1)))
    return evidence >= needed[strongest >= needed].min(initial=np.inf)


def mutual(links: np.ndarray, count: int) -> np.ndarray:
    rows, others = links.T.astype(np.int64)
    return links[(rows < others) & np.isin(rows * count + others, others * count + rows)]


def linked_sets(count: int, links: np.ndarray) -> np.ndarray:
    """Each row's connected component. One too large to be a set is a chain, and is split up."""
    sets = components(count, links)
    chained = np.bincount(sets)[sets] > 2 * CANDIDATES
    return np.where(chained, np.arange(count), first_occurrence(sets))


def repeats_are_copies(counts: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """For each distinct row, whether a repeat of it is more likely a copy than a coincidence.

    `chance` is a guess at the number of rows that would equal it by coincidence. Copying does not
    depend on that, so the rows that chance would hardly repeat show how much copying there is.
    """
    repeated, unlikely = counts > 1, chance <= _RARE
    if np.median(counts) > _MOST_TYPICAL_REPEATS:
        return np.zeros(len(counts), bool)
    if (all_copied := _underdispersed(counts)) or not unlikely.any():
        return np.full(len(counts), all_copied)
    mixed = np.random.default_rng(0).permutation(len(counts))  # or ties would follow the file
    by_chance = mixed[np.argsort(chance[mixed], kind="stable")]
    bands = np.array_split(by_chance, min(_BANDS, len(counts)))
    lowest = np.concatenate(bands[: _BANDS // 3])
    rarest = repeated[lowest[unlikely[lowest]]]
    copies = chance <= max(_RARE, rarest.mean())
    # Where the guess was too low, as with columns that depend on each other, repeats are commoner.
    explained = 2 * (rarest.sum() + 1) / len(rarest)
    for band in bands:
        expected = explained * len(band)
        if repeated[band].sum() > expected + 2 * np.sqrt(expected):
            copies[band] = chance[band] <= _BEYOND_DOUBT
    return copies


def _underdispersed(counts: np.ndarray) -> bool:
    """Whether counts vary less than a zero-truncated Poisson's, as independent draws cannot."""
    mean = counts.mean()
    if len(counts) < _FEWEST_DISTINCT or mean == 1:
        return False
    rate = mean + lambertw(-mean * np.exp(-mean)).real
    dispersion = counts.var() / (mean * (1 + rate - mean))
    return bool(dispersion < 1 - 3 * np.sqrt(2 / len(counts)))


def sets_of_rows(codes: np.ndarray, copied: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Each row's set, from its distinct row `codes`, and what was found of the distinct rows."""
    counts = np.bincount(codes)
    settled = copied | (counts == 1)
    sets = linked_sets(len(counts), links[settled[links].all(axis=1)])
    return np.where(settled[codes], sets[codes], len(counts) + np.arange(len(codes)))
