"""Where downloads and embeddings are kept."""

import os
from pathlib import Path


def cache_folder(name: str) -> Path:
    """A subfolder of `LABELPROOF_CACHE`, or else of the system's cache folder."""
    import pooch

    folder = Path(os.environ.get("LABELPROOF_CACHE") or pooch.os_cache("labelproof")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
