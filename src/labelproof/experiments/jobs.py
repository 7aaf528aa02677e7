"""A job of a grid: its key, its outcome, and the file that holds the outcome."""

import hashlib
import json
import time
import traceback
import warnings
import zlib
from collections.abc import Callable, Mapping
from contextvars import Context
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from labelproof._util.errors import InputError, InputWarning, out_of_memory
from labelproof._util.files import FORMAT, output_file
from labelproof._util.migrations.jobs import stable_identity, upgrade_job

Result = dict[str, Any]
"""Each value is a JSON value (which may nest) or a NumPy array of numbers."""

_RECORD = "record.json"


@dataclass(frozen=True, eq=False)
class Shared:
    """Data that jobs read and never change, and the digest that stands for it in their keys."""

    digest: str
    value: Any


@dataclass(frozen=True, eq=False)
class Job:
    """One call, `work(**settings, **data)`, with JSON values as settings. Users call it a cell.

    `scratch` is a local folder, which `work` gets under that name. Jobs with the same one run in
    turn, so that each can build on what the last left there. It must not change their results.
    """

    work: Callable[..., Result]
    settings: Mapping[str, Any]
    data: Mapping[str, Shared] = field(default_factory=dict)
    scratch: Path | None = None

    @cached_property
    def key(self) -> str:
        """A hash of the work's name, the settings and the data, which is the same in any grid."""
        digests = {name: shared.digest for name, shared in self.data.items()}
        identity = [*stable_identity(self.work.__qualname__, self.settings), digests]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Outcome:
    """A job's result or, if `error` is set, why it has none. `notes` are its `InputWarning`s."""

    result: Result = field(default_factory=dict)
    seconds: float = 0.0
    cpu_seconds: float | None = None
    notes: tuple[str, ...] = ()
    error: str | None = None
    trace: str = ""
    reused: bool = False


def attempt(job: Job) -> Outcome:
    """Run a job in this process, and turn any exception into an outcome."""
    values = {name: shared.value for name, shared in job.data.items()}
    values |= {"scratch": job.scratch} if job.scratch else {}
    started, used = time.perf_counter(), time.process_time()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            # As in a worker: the caller's lists of notes are out of reach.
            result = Context().run(job.work, **job.settings, **values)
    except Exception as error:
        return failure(error)
    notes = dict.fromkeys(str(one.message) for one in caught if one.category is InputWarning)
    return Outcome(result, time.perf_counter() - started, time.process_time() - used, tuple(notes))


def failure(error: BaseException) -> Outcome:
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if out_of_memory(error):
        cause = "It ran out of memory. Try fewer workers, or a smaller net."
    return Outcome(error=cause, trace="".join(traceback.format_exception(error)))


def save_outcome(folder: Path, job: Job, outcome: Outcome) -> None:
    """Write one .npz, whole or not at all. Raises TypeError for anything but a `Result`."""
    arrays = {k: v for k, v in outcome.result.items() if isinstance(v, np.ndarray)}
    if any(array.dtype.hasobject for array in arrays.values()):
        raise TypeError("an array of objects cannot be stored")
    record = {
        "format": FORMAT,
        "settings": dict(job.settings),
        "values": {k: v for k, v in outcome.result.items() if k not in arrays},
        "seconds": outcome.seconds,
        "cpu_seconds": outcome.cpu_seconds,
        "notes": outcome.notes,
    }
    arrays[_RECORD] = np.frombuffer(json.dumps(record, default=np.generic.item).encode(), np.uint8)
    with output_file(folder / f"{job.key}.npz") as part:
        np.savez_compressed(part, **arrays)  # type: ignore[arg-type]


def load_outcome(folder: Path, job: Job, reused: bool = True) -> Outcome | None:
    """None if the job has not finished, or its file is damaged: either way it runs again."""
    try:
        with (folder / f"{job.key}.npz").open("rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        record = json.loads(arrays.pop(_RECORD).tobytes())
        record = upgrade_job(record | {"values": record["values"] | arrays})
        times = record["seconds"], record["cpu_seconds"]
        return Outcome(record["values"], *times, tuple(record["notes"]), reused=reused)
    except (FileNotFoundError, BadZipFile, zlib.error, EOFError, KeyError, ValueError):
        return None
