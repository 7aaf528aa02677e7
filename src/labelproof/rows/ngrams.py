"""Texts as sets of hashed character 4-grams, which need no vocabulary and suit any script."""

import re
import unicodedata

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

_ENDS = 2_000  # characters that are compared at each end of a longer text
_PUNCTUATION = re.compile(r"[\s!-/:-@\[-`{-¿\u2000-\u206f\u3000-\u303f\ufeff\ud800-\udfff]+")


def normalised(column: pd.Series) -> np.ndarray:
    """Each text without case, spacing and punctuation, unless it has nothing else."""
    texts = (unicodedata.normalize("NFKC", str(text)).casefold() for text in column.fillna(""))
    return np.array([_PUNCTUATION.sub("", text) or text.strip() for text in texts], object)


def char_ngrams(texts: np.ndarray) -> sparse.csr_matrix:
    """A sparse boolean row for each text. Texts are padded, so no row is empty."""
    cut = (text if len(text) <= 2 * _ENDS else text[:_ENDS] + text[-_ENDS:] for text in texts)
    hasher = HashingVectorizer(
        analyzer="char", ngram_range=(4, 4), n_features=2**22, norm=None, dtype=bool
    )
    return hasher.transform(f"^^{text}$$".encode(errors="replace") for text in cut)
