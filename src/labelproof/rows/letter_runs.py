"""Texts as sets of hashed runs of letters, which need no vocabulary and suit any script."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from labelproof.rows.groups import distinct

_HASH_BITS = 30
_RUN = 4
_LONGEST = 4_000  # letters that are compared: half from each end of a longer text
_LETTERS_AT_ONCE = 1 << 17
_MARKS = re.compile(r"[\s!-/:-@\[-`{-¿\u2000-\u206f\u3000-\u303f\ufeff]+")


def plain_text(text: str) -> str:
    """Without case, spacing and punctuation, unless there is nothing else."""
    text = unicodedata.normalize("NFKC", str(text)).casefold()
    return _MARKS.sub("", text) or text.strip()


def run_blocks(texts: list[str]) -> Iterator[sparse.csr_array]:
    """A sparse row for each text, in blocks. No row is empty."""
    half = _LONGEST // 2
    texts = [text if len(text) <= _LONGEST else text[:half] + text[-half:] for text in texts]
    lengths = np.array([len(text) + 1 for text in texts])
    firsts = distinct(lengths.cumsum() // _LETTERS_AT_ONCE)[1]
    for start, stop in zip(firsts, [*firsts[1:], len(texts)], strict=True):
        hashes = _hashed_runs(texts[start:stop], lengths[start:stop])
        edges = np.concatenate([[0], lengths[start:stop].cumsum()]).astype(np.int32)
        cells = np.ones(len(hashes), bool), (hashes >> 32 - _HASH_BITS).astype(np.int32), edges
        block = sparse.csr_array(cells, shape=(stop - start, 1 << _HASH_BITS))
        block.sum_duplicates()
        yield block


def _hashed_runs(texts: list[str], lengths: np.ndarray) -> np.ndarray:
    """One hash for each letter, and one more for each text, so that an empty text has a run."""
    padded = "".join(f"  {text}  " for text in texts).encode("utf-32-le", "replace")
    letters = np.frombuffer(padded, np.uint32).astype(np.uint64)
    hashes = np.zeros(len(letters) - _RUN + 1, np.uint64)
    for offset in range(_RUN):
        hashes = (hashes + letters[offset : offset + len(hashes)]) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> 29
    starts = np.arange(lengths.sum()) + (_RUN - 1) * np.repeat(np.arange(len(texts)), lengths)
    return hashes[starts].astype(np.uint32)
