"""The commands that carry a review's answers onward, ready to paste into a shell."""

import os
import shlex
import subprocess
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from labelproof.io.fingerprints import ID, LABEL
from labelproof.review.saved.paths import ReviewPaths
from labelproof.review.saved.snapshot import Snapshot

_ONLY_IN = {"probs": "check", "strategy": "next", "second_opinions": "next"}
_ONLY_IN |= {"checked": "train", "trust_labels": "train"}


class Step(NamedTuple):
    title: str
    command: str


def shell(*words: object) -> str:
    """A labelproof command. Paths under the working folder are given from there."""
    texts = ["labelproof", *(_short(w) if isinstance(w, Path) else str(w) for w in words)]
    return subprocess.list2cmdline(texts) if os.name == "nt" else shlex.join(texts)


def run_again(place: ReviewPaths, snapshot: Snapshot) -> str:
    """The quickest command that writes this place anew, with its answers."""
    if snapshot.picks is None:
        return _command("check", place, snapshot, place.path)
    return _command("next", place, snapshot, place.path, "-n", len(snapshot.picks))


def onward(place: ReviewPaths, snapshot: Snapshot) -> list[Step]:
    """What to do with the answers, the likeliest first."""
    file, picked = snapshot.export_name, snapshot.picks is not None
    folder = place.path.with_name("model") if picked else place.path
    steps = [Step("Write the corrected file", shell("export", place.path, "--out", file))]
    if snapshot.origin.source is None and snapshot.whole:
        command = shell("train", file, "--corrections", place.path, "--out", folder)
        steps.append(Step("Train on that file", command))
    elif set(snapshot.identity.parts) - {ID, LABEL}:  # or else there is no input to train on
        steps.insert(0, Step("Train with the answers", _command("train", place, snapshot, folder)))
    if picked:
        return [Step("Pick the next rows", run_again(place, snapshot)), *steps]
    return [*steps, Step("Judge the labels again", run_again(place, snapshot))]


def _command(name: str, place: ReviewPaths, snapshot: Snapshot, out: Path, *more: object) -> str:
    origin = snapshot.origin
    only_votes = "votes" in origin.flags and snapshot.identity.parts == (ID,)
    if origin.source is None and not (only_votes and name == "check"):
        call, paths = name.replace("next", "next_rows"), (_short(place.path), _short(out))
        return "labelproof.{}(..., corrections={!r}, out={!r})".format(call, *paths)
    flags = asdict(origin.columns) | asdict(origin.dialect) if origin.is_table else {}
    flags |= {f: values for f, values in origin.flags.items() if _ONLY_IN.get(f, name) == name}
    if name == "next":
        flags.pop("group", None)
    words: list[object] = []
    for flag, values in flags.items():
        for value in values if isinstance(values, tuple | list) else [values]:
            given = [] if value == "" else [_as_path(value) if flag in origin.flags else value]
            words += [] if value is None else [f"--{flag.replace('_', '-')}", *given]
    source = [origin.path or origin.source] if origin.source else []
    return shell(name, *source, *words, *more, "--corrections", place.path, "--out", out)


def _as_path(value: str) -> Path | str:
    return Path(value) if Path(value).is_absolute() else value


def _short(path: Path) -> str:
    here = Path.cwd()
    text = str(path.relative_to(here) if path.is_relative_to(here) else path)
    return f".{os.sep}{text}" if text.startswith("-") else text
