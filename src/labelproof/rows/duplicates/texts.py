"""Duplicates among texts, by the Jaccard distance of their character n-grams."""

import numpy as np
import pandas as pd

from labelproof.rows.duplicates.sets import CANDIDATES, linked_sets, mutual
from labelproof.rows.groups import distinct
from labelproof.rows.ngrams import char_ngrams, normalised

_BANDS, _HASHES_IN_BAND = 12, 3
_FOLLOWERS = 4  # with fewer, texts from one template miss their next closest, and show a false gap
_PAIRS_AT_ONCE = 20_000
_UNRELATED = 0.7  # the distance taken for the next text, where the search finds none
_LEAST_RATIO = 2.5
_DISTANCE_FLOOR = 0.04
_PHRASE_BYTES = 20
_MOST_PHRASE_REPEATS = 5


def text_sets(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A number (n,) that duplicates share, and whether each text is distinctive enough."""
    plain = normalised(column)
    codes, firsts = distinct(plain)
    texts = plain[firsts]
    sets = linked_sets(len(texts), _near_links(texts))[codes]
    # Many people write "thank you", and none of them copies another.
    sizes = np.array([len(text.encode(errors="replace")) for text in texts])[codes]
    rare = np.bincount(sets)[sets] <= _MOST_PHRASE_REPEATS
    return sets, (sizes >= _PHRASE_BYTES) | (rare & (sizes > 0))


def _near_links(texts: np.ndarray) -> np.ndarray:
    ngrams = char_ngrams(texts)
    pairs = _minhash_pairs(ngrams.indices.astype(np.uint32), ngrams.indptr[:-1])
    sizes = np.diff(ngrams.indptr)
    shared = np.zeros(len(pairs))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        one, other = pairs[start : start + _PAIRS_AT_ONCE].T
        shared[start : start + len(one)] = np.diff(ngrams[one].multiply(ngrams[other]).indptr)
    distance = 1 - shared / (sizes[pairs].sum(axis=1) - shared)
    return _gap_links(np.vstack([pairs, pairs[:, ::-1]]), np.tile(distance, 2), len(texts))


def _minhash_pairs(hashes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Pairs (m, 2) that agree in a MinHash band. A crowded band gives only each text's next few."""
    rng, count, found = np.random.default_rng(0), len(starts), []
    factors = rng.integers(2**32, size=_BANDS * _HASHES_IN_BAND, dtype=np.uint32) | 1
    signatures = np.array([np.minimum.reduceat(hashes * factor, starts) for factor in factors])
    weights = rng.integers(2**64, size=_HASHES_IN_BAND, dtype=np.uint64)
    keys = weights @ signatures.reshape(_BANDS, _HASHES_IN_BAND, count)
    for key, tie_break in zip(keys, np.roll(keys, 1, axis=0), strict=True):
        order = np.lexsort([tie_break, key])
        for step in range(1, 1 + _FOLLOWERS):
            one, other = order[:-step], order[step:]
            same = key[one] == key[other]
            found.append((np.minimum(one, other) * count + np.maximum(one, other))[same])
    return np.column_stack(np.divmod(pd.unique(np.concatenate(found)), count))


def _gap_links(pairs: np.ndarray, distance: np.ndarray, count: int) -> np.ndarray:
    """The links whose texts are both much closer to each other than to the texts that follow."""
    order = np.lexsort([distance, pairs[:, 0]])
    pairs, distance = pairs[order], distance[order].clip(_DISTANCE_FLOOR, _UNRELATED)
    rows = pairs[:, 0]
    place = np.arange(len(rows)) - np.searchsorted(rows, rows)
    following = np.where(np.diff(rows, append=-1) == 0, np.roll(distance, -1), _UNRELATED)
    gap = (following >= _LEAST_RATIO * distance) & (place < CANDIDATES)
    last = np.full(count, -1)
    np.maximum.at(last, rows[gap], place[gap])
    return mutual(pairs[place <= last[rows]], count)
