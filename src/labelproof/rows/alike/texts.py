"""Copies among texts, by the runs of letters that they share."""

import numpy as np
import pandas as pd
from scipy import sparse

from labelproof.rows.alike.sets import CANDIDATES, mutual, unchained
from labelproof.rows.groups import distinct
from labelproof.rows.letter_runs import plain_text, run_blocks

_BANDS, _HASHES_IN_BAND = 12, 3
_PAIRS_AT_ONCE = 20_000
_UNRELATED = 0.7  # the distance taken for the next text, where the search finds none
_LEAST_RATIO = 2.5
_FAINTEST = 0.04
_PHRASE_BYTES = 20
_MOST_PHRASE_REPEATS = 5


def text_sets(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A number (n,) that alike texts share, and whether each says enough to make a row a copy."""
    plain = np.array([plain_text(text) for text in column.fillna("")], object)
    codes, firsts = distinct(plain)
    texts = plain[firsts].tolist()
    sets = unchained(len(texts), _near_links(texts))[codes]
    # Many people write "thank you", and none of them copies another.
    sizes = np.array([len(text.encode(errors="replace")) for text in texts])[codes]
    rare = np.bincount(sets)[sets] <= _MOST_PHRASE_REPEATS
    return sets, (sizes >= _PHRASE_BYTES) | (rare & (sizes > 0))


def _near_links(texts: list[str]) -> np.ndarray:
    runs, signatures = _runs(texts)
    pairs = _candidates(signatures)
    sizes = np.diff(runs.indptr)
    shared = np.zeros(len(pairs))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        one, other = pairs[start : start + _PAIRS_AT_ONCE].T
        shared[start : start + len(one)] = np.diff(runs[one].multiply(runs[other]).indptr)
    distance = 1 - shared / (sizes[pairs].sum(axis=1) - shared)
    return _before_a_gap(np.vstack([pairs, pairs[:, ::-1]]), np.tile(distance, 2), len(texts))


def _runs(texts: list[str]) -> tuple[sparse.csr_array, np.ndarray]:
    """Each text's set of hashed runs, as a sparse row, and its MinHash signature."""
    rng = np.random.default_rng(0)
    factors = rng.integers(2**32, size=_BANDS * _HASHES_IN_BAND, dtype=np.uint32) | 1
    blocks, signatures = list(run_blocks(texts)), []
    for block in blocks:
        hashes, starts = block.indices.astype(np.uint32), block.indptr[:-1]
        signatures.append([np.minimum.reduceat(hashes * factor, starts) for factor in factors])
    return sparse.vstack(blocks, format="csr"), np.hstack(signatures)


def _candidates(signatures: np.ndarray) -> np.ndarray:
    """Pairs (m, 2) that agree in a band. A crowded band gives only each text's next two."""
    count, found = signatures.shape[1], []
    weights = np.random.default_rng(0).integers(2**64, size=_HASHES_IN_BAND, dtype=np.uint64)
    keys = weights @ signatures.reshape(_BANDS, _HASHES_IN_BAND, count)
    for key, tie_break in zip(keys, np.roll(keys, 1, axis=0), strict=True):
        order = np.lexsort([tie_break, key])
        for step in (1, 2):
            one, other = order[:-step], order[step:]
            same = key[one] == key[other]
            found.append((np.minimum(one, other) * count + np.maximum(one, other))[same])
    return np.column_stack(np.divmod(pd.unique(np.concatenate(found)), count))


def _before_a_gap(pairs: np.ndarray, distance: np.ndarray, count: int) -> np.ndarray:
    """The links whose texts are both much closer to each other than to the texts that follow."""
    order = np.lexsort([distance, pairs[:, 0]])
    pairs, distance = pairs[order], distance[order].clip(_FAINTEST, _UNRELATED)
    rows = pairs[:, 0]
    place = np.arange(len(rows)) - np.searchsorted(rows, rows)
    following = np.where(np.diff(rows, append=-1) == 0, np.roll(distance, -1), _UNRELATED)
    gap = (following >= _LEAST_RATIO * distance) & (place < CANDIDATES)
    last = np.full(count, -1)
    np.maximum.at(last, rows[gap], place[gap])
    return mutual(pairs[place <= last[rows]], count)
