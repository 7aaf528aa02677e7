"""Where downloads and embeddings are kept."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from labelproof._util.errors import warn

_FIX = "Set LABELPROOF_CACHE to a folder that you can write to"
_CACHING = ContextVar("caching", default=True)


def cache_path(name: str) -> Path:
    """A place in `LABELPROOF_CACHE`, or else in the system's cache folder. It may not exist."""
    import pooch

    return Path(os.environ.get("LABELPROOF_CACHE") or pooch.os_cache("labelproof")) / name


def cache_folder(name: str) -> Path:
    folder = cache_path(name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(
            f"Cannot make the cache folder {folder} ({error.strerror}). {_FIX}"
        ) from error
    return folder


def caching() -> bool:
    """Whether what is computed now should be kept. With nowhere to keep it, the work goes on."""
    if not _CACHING.get():
        return False
    with suppress(OSError):
        if os.access(cache_folder(""), os.W_OK):
            return True
    warn(f"The cache folder {cache_path('')} cannot be written, so nothing is kept. {_FIX}.")
    return False


@contextmanager
def without_caching() -> Iterator[None]:
    """For predictions: a service's inputs would fill the disk, if it has one that it can write."""
    token = _CACHING.set(False)
    try:
        yield
    finally:
        _CACHING.reset(token)
