"""Embeddings kept by content, a row at a time, so that a killed or widened job reuses them."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from typing import TypeVar

import numpy as np

from labelproof._util.cache import cache_folder, caching
from labelproof._util.progress import progress

Item = TypeVar("Item")


def embed_cached(
    items: Sequence[Item],
    *,
    encoder_key: str,
    content: Callable[[Item], bytes],
    embed: Callable[[list[Item]], np.ndarray],
    batch_size: int,
    description: str,
) -> np.ndarray:
    """Float32 vectors, shape (n, d). `embed` runs only on items that the cache lacks.

    `encoder_key` must change whenever the vectors would. `items` is read a batch at a time.
    """
    vectors = np.empty((0, 0), np.float32)
    shown = progress(description, len(items)) if len(items) > batch_size else nullcontext()
    with _opened(encoder_key) as store, shown as advance:
        store.execute("PRAGMA synchronous = NORMAL")
        store.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)")
        for start in range(0, len(items), batch_size):
            batch = items[start : start + batch_size]
            digests = [hashlib.sha256(content(item)).digest() for item in batch]
            query = f"SELECT * FROM vectors WHERE digest IN ({', '.join('?' * len(digests))})"
            known = dict(store.execute(query, digests))
            missing = {d: item for d, item in zip(digests, batch, strict=True) if d not in known}
            if missing:
                fresh = embed(list(missing.values())).astype(np.float32)
                rows = [(d, vector.tobytes()) for d, vector in zip(missing, fresh, strict=True)]
                with store:
                    store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
                known.update(rows)
            block = np.stack([np.frombuffer(known[digest], np.float32) for digest in digests])
            if start == 0:
                vectors = np.empty((len(items), block.shape[1]), np.float32)
            vectors[start : start + len(block)] = block
            if advance is not None:
                advance(len(batch))
    return vectors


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
