"""Public files, downloaded once and checked."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from labelproof._util.cache import cache_folder
from labelproof._util.errors import InputError
from labelproof._util.files import PathLike
from labelproof._util.progress import progress


@dataclass(frozen=True)
class Download:
    url: str
    md5: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def fetch(download: Download, folder: PathLike | None = None) -> Path:
    """The checked file: from `folder` if the user named one, or else downloaded to the cache."""
    if folder is not None:
        return _checked(Path(folder) / download.name, download)
    import pooch

    cache = cache_folder("datasets")
    pooch.get_logger().setLevel("WARNING")
    try:
        with progress(f"Downloading {download.name}", 1):
            return Path(pooch.retrieve(download.url, f"md5:{download.md5}", download.name, cache))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"Cannot download {download.url} ({cause}). Fetch it another way, and save it as "
            f"{cache / download.name}."
        ) from error


def _checked(path: Path, download: Download) -> Path:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Download it from {download.url}.")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if found != download.md5:
        raise InputError(
            f"{path} is not the published file: its MD5 is {found}, not {download.md5}. "
            f"Download it again from {download.url}."
        )
    return path
