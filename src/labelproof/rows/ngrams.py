"""Texts as sets of hashed character 4-grams, which need no vocabulary and suit any script."""

import re
import unicodedata

import numpy as np
import pandas as pd
from scipy import sparse

from labelproof.io.fingerprints import mixed

_ENDS = 2_000  # characters that are compared at each end of a longer text
_HASH_BITS, _TEXTS_AT_ONCE = 22, 256
_PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-¿\u2000-\u206f\u3000-\u303f\ufeff\ud800-\udfff]+")


def normalised(column: pd.Series) -> np.ndarray:
    """Each text without case, spacing and punctuation, unless it has nothing else."""
    texts = (unicodedata.normalize("NFKC", str(text)).casefold() for text in column.fillna(""))
    return np.array([_PUNCTUATION.sub("", text) or text.strip() for text in texts], object)


def char_ngrams(texts: np.ndarray) -> sparse.csr_array:
    """A sparse boolean row for each text. Texts are padded, so no row is empty.

    scikit-learn's `HashingVectorizer` loops over n-grams in Python, and is several times slower.
    """
    cut = [text if len(text) <= 2 * _ENDS else text[:_ENDS] + text[-_ENDS:] for text in texts]
    blocks = (cut[at : at + _TEXTS_AT_ONCE] for at in range(0, len(cut), _TEXTS_AT_ONCE))
    return sparse.vstack([_hashed(block) for block in blocks], format="csr")


def _hashed(texts: list[str]) -> sparse.csr_array:
    joined = "".join(f"^^{text}$$" for text in texts).encode("utf-32-le", "replace")
    points = np.frombuffer(joined, np.uint32).astype(np.uint64)
    pairs = points[:-1] << 32 | points[1:]
    hashes = mixed(mixed(pairs[:-2]) + pairs[2:]) >> 64 - _HASH_BITS
    # A text has one more 4-gram than characters. The three after those reach into the next text.
    counts = np.array([len(text) + 1 for text in texts])
    own = np.arange(counts.sum()) + 3 * np.arange(len(texts)).repeat(counts)
    columns, starts = hashes[own].astype(np.int32), np.r_[0, counts.cumsum()].astype(np.int32)
    rows = sparse.csr_array((np.ones(len(own), bool), columns, starts), (len(texts), 2**_HASH_BITS))
    rows.sum_duplicates()
    return rows
