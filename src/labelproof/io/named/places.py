"""Where a public set's files are: in the user's folder, or else downloaded to the cache."""

import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from labelproof._util.cache import cache_folder
from labelproof._util.errors import InputError
from labelproof.io.named.fetch import Download, fetch


@dataclass(frozen=True)
class Part:
    """A file or folder at `path` in the makers' layout, and its download or its web page."""

    path: str
    origin: Download | str


def locate(part: Part, folder: Path | None) -> Path:
    """Look in `folder` alone if the user named one. Else try `LABELPROOF_DATA`, then the cache."""
    roots = []
    for root in _roots(folder):
        if found := _present(part.path, root):
            return found
        roots.append(root)
    if isinstance(part.origin, str):
        raise InputError(
            f"There is no {part.path} in {roots[0]}. Its makers offer no direct download: get it "
            f"from {part.origin}, and unpack it there or name its folder with NAME:FOLDER."
        )
    holder = next((root for root in roots if (root / part.origin.name).is_file()), None)
    if folder and not holder:
        raise InputError(
            f"There is no {part.path} in {folder}. Download {part.origin.url} into that folder, "
            "or give the set's name alone to have it fetched."
        )
    file = fetch(part.origin, holder)
    return file if file.name == part.path else _unpacked(file, part.path)


def _roots(folder: Path | None) -> Iterator[Path]:
    """One at a time, so that files which are at hand need no cache that can be written."""
    if folder:
        yield folder
        return
    if shared := os.environ.get("LABELPROOF_DATA"):
        yield Path(shared).expanduser()
    yield cache_folder("datasets")


def _present(path: str, root: Path) -> Path | None:
    """`root` may hold the part, hold it one level down, or be its top folder."""
    top = [root.parent / path] if root.name == Path(path).parts[0] else []
    return next(
        (p for p in (root / path, *top, *sorted(root.glob(f"*/{path}"))) if p.exists()), None
    )


def _unpacked(archive: Path, path: str) -> Path:
    cache, top = cache_folder("datasets"), Path(path).parts[0]
    if not (cache / top).exists():
        # Unpacked aside and then renamed, so that a killed run never leaves half a set.
        with tempfile.TemporaryDirectory(dir=cache, prefix=".") as staging:
            _extract(archive, Path(staging, "files"))
            if not (cache / top).exists():  # another worker may have finished first
                Path(staging, "files", top).rename(cache / top)
    return cache / path


def _extract(archive: Path, folder: Path) -> None:
    """Plain files only, and only into `folder`. Python has a filter for that only from 3.11.4."""
    with tarfile.open(archive) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            target = (folder / member.name).resolve()
            if not target.is_relative_to(folder.resolve()):
                raise InputError(
                    f"{archive} would write {member.name} outside its folder. Download it again."
                )
            target.parent.mkdir(parents=True, exist_ok=True)
            with tar.extractfile(member) as source, target.open("wb") as copy:  # type: ignore[union-attr]
                shutil.copyfileobj(source, copy)
