"""The commands that use a review's answers, ready to paste into a shell."""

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


def run_again(paths: ReviewPaths, snapshot: Snapshot) -> str:
    """The quickest command that writes these files anew, with their answers."""
    if snapshot.picks is None:
        return _command("check", paths, snapshot, paths.path)
    return _command("next", paths, snapshot, paths.path, "-n", len(snapshot.picks))


def next_steps(paths: ReviewPaths, snapshot: Snapshot) -> list[Step]:
    """The next steps with the answers, the likeliest first."""
    file, picked = snapshot.export_name, snapshot.picks is not None
    folder = paths.path.with_name("model") if picked else paths.path
    steps = [Step("Write the corrected file", shell("export", paths.path, "--out", file))]
    if snapshot.origin.source is None and snapshot.whole:
        command = shell("train", file, "--corrections", paths.path, "--out", folder)
        steps.append(Step("Train on that file", command))
    elif set(snapshot.identity.parts) - {ID, LABEL}:  # or else there is no input to train on
        steps.insert(0, Step("Train with the answers", _command("train", paths, snapshot, folder)))
    if picked:
        return [Step("Pick the next rows", run_again(paths, snapshot)), *steps]
    return [*steps, Step("Judge the labels again", run_again(paths, snapshot))]


def _command(name: str, paths: ReviewPaths, snapshot: Snapshot, out: Path, *more: object) -> str:
    origin = snapshot.origin
    only_votes = "votes" in origin.flags and snapshot.identity.parts == (ID,)
    if origin.source is None and not (only_votes and name == "check"):
        call = name.replace("next", "next_rows")
        return f"labelproof.{call}(..., corrections={_short(paths.path)!r}, out={_short(out)!r})"
    flags = asdict(origin.columns) | asdict(origin.dialect) if origin.is_table else {}
    flags |= {f: values for f, values in origin.flags.items() if _ONLY_IN.get(f, name) == name}
    if name == "next":
        flags.pop("group", None)
    words: list[object] = [origin.path or origin.source] if origin.source else []
    for flag, values in flags.items():
        for value in values if isinstance(values, tuple | list) else [values]:
            if flag in origin.flags and Path(value).is_absolute():
                value = Path(value)
            if value is not None:
                words += [f"--{flag.replace('_', '-')}", *[value] * (value != "")]
    return shell(name, *words, *more, "--corrections", paths.path, "--out", out)


def _short(path: Path) -> str:
    here = Path.cwd()
    text = str(path.relative_to(here) if path.is_relative_to(here) else path)
    return f".{os.sep}{text}" if text.startswith("-") else text
