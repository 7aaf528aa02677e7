"""A cell of a grid: what identifies it, and what running it gives."""

import hashlib
import json
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from contextvars import Context
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from labelproof._util.errors import InputError, InputWarning, out_of_memory

Result = dict[str, Any]
"""Each value is a JSON value (which may nest) or a NumPy array of numbers."""

# Part of every key, and not the package's version: changing it orphans every stored result.
KEY_VERSION = "0.1.0"


@dataclass(frozen=True, eq=False)
class Shared:
    """Data that cells read and never change. A worker receives it once, and knows it by digest."""

    digest: str
    value: Any


@dataclass(frozen=True, eq=False)
class Cell:
    """One call, `work(**settings, **data)`, with the values of `data` unwrapped.

    `work` is a function at the top of a module that workers can import. `settings` are JSON values.

    `scratch` is a local folder, which `work` gets under that name. Cells with the same one run in
    turn, so that each can build on what the last left there. It must not change their results.
    """

    work: Callable[..., Result]
    settings: Mapping[str, Any]
    data: Mapping[str, Shared] = field(default_factory=dict)
    scratch: Path | None = None

    @property
    def arguments(self) -> dict[str, Any]:
        """All but the data."""
        return dict(self.settings) | ({} if self.scratch is None else {"scratch": self.scratch})

    @cached_property
    def key(self) -> str:
        """The same for the same work, settings and data, in any grid."""
        digests = {name: shared.digest for name, shared in self.data.items()}
        identity = [KEY_VERSION, self.work.__qualname__, dict(self.settings), digests]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class Outcome:
    """A cell's result or, if `error` is set, why it has none. `notes` are its `InputWarning`s."""

    result: Result = field(default_factory=dict)
    seconds: float = 0.0
    notes: tuple[str, ...] = ()
    error: str | None = None
    trace: str = ""
    reused: bool = False
    cpu_seconds: float | None = None


def attempt(work: Callable[..., Result], arguments: Mapping[str, Any]) -> Outcome:
    """Do a cell's work in this process, and turn its failure into an outcome."""
    started, used = time.perf_counter(), time.process_time()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            # As in a worker: the caller's lists of notes are out of reach.
            result = Context().run(work, **arguments)
    except Exception as error:
        return failure(error)
    notes = [str(item.message) for item in caught if issubclass(item.category, InputWarning)]
    seconds, used = time.perf_counter() - started, time.process_time() - used
    return Outcome(result, seconds, tuple(dict.fromkeys(notes)), cpu_seconds=used)


def failure(error: BaseException) -> Outcome:
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if out_of_memory(error):
        cause = "It ran out of memory. Try fewer workers, or a smaller net."
    return Outcome(error=cause, trace="".join(traceback.format_exception(error)))
