"""A record that binds a grid's settings, data and outputs by SHA-256."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from labelproof import __version__
from labelproof._util.errors import InputError
from labelproof._util.files import read_json, sha256, write_json

MANIFEST = "manifest.json"


def write_manifest(folder: Path, settings: Mapping[str, Any], data: Mapping[str, str]) -> None:
    """Call it last: it lists every file under `folder`. `data` maps names to digests."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    canonical = json.dumps(settings, sort_keys=True, separators=(",", ":"))
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    content = {
        "versions": {"labelproof": __version__, **libraries},
        "settings": settings,
        "settings_sha256": hashlib.sha256(canonical.encode()).hexdigest(),
        "data": data,
        "outputs": {path.relative_to(folder).as_posix(): sha256(path) for path in files},
    }
    write_json(folder / MANIFEST, content)


def remove_outdated(out: Path, staging: Path) -> None:
    """Delete the tables and figures in `out`'s manifest that `staging` will not replace."""
    with suppress(InputError):  # There is no manifest yet.
        earlier = read_json(out / MANIFEST).get("outputs", {})
        for path in [*out.glob("tables/*"), *out.glob("figures/*")]:
            name = path.relative_to(out).as_posix()
            if name in earlier and not (staging / name).exists():
                path.unlink()
