"""Embeddings cached by content, a row at a time, so that a killed or widened job reuses them."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from labelproof._util.cache import cache_folder, caching
from labelproof._util.progress import track


def embed_cached(
    items: Sequence[Any],
    *,
    encoder_key: str,
    content: Callable[[Any], bytes],
    embed: Callable[[list[Any]], np.ndarray],
    batch_size: int,
    description: str,
    load: Callable[[Sequence[Any]], list[Any]] = list,
) -> np.ndarray:
    """Float32 vectors, shape (n, d). `embed` runs only on the items that the cache lacks.

    `encoder_key` must change whenever the vectors would. `load` reads one batch of `items`.
    """
    starts, vectors = range(0, len(items), batch_size), bytearray()
    with _opened(encoder_key) as store:
        store.execute("PRAGMA synchronous = NORMAL")
        store.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)")
        for start in track(starts, description) if len(starts) > 1 else starts:
            batch = load(items[start : start + batch_size])
            digests = [hashlib.sha256(content(item)).digest() for item in batch]
            query = f"SELECT * FROM vectors WHERE digest IN ({', '.join('?' * len(digests))})"
            known = dict(store.execute(query, digests))
            if missing := {d: one for d, one in zip(digests, batch, strict=True) if d not in known}:
                fresh = embed(list(missing.values())).astype(np.float32)
                rows = [(d, vector.tobytes()) for d, vector in zip(missing, fresh, strict=True)]
                with store:
                    store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
                known.update(rows)
            vectors += b"".join(known[digest] for digest in digests)
    return np.frombuffer(vectors, np.float32).reshape(len(items), -1)


@contextmanager
def _opened(encoder_key: str) -> Iterator[sqlite3.Connection]:
    """With caching off, a database that lasts for one call."""
    name = f"{hashlib.sha256(encoder_key.encode()).hexdigest()}.sqlite"
    path = cache_folder("embeddings") / name if caching() else ":memory:"
    try:
        with closing(sqlite3.connect(path, timeout=120)) as store:
            yield store
    except sqlite3.DatabaseError as error:
        raise OSError(
            f"The embedding cache {path} failed ({error}). If the disk is not full, delete that "
            "file or set LABELPROOF_CACHE to another folder"
        ) from error
