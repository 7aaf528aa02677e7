"""A suite, one trial of it, and the clock."""

import resource
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple


class Trial(NamedTuple):
    suite: str
    set: str
    condition: str
    method: str
    seed: int
    data: Path

    @property
    def key(self) -> tuple[str, ...]:
        return self.suite, self.set, self.condition, self.method, str(self.seed)


class Suite(NamedTuple):
    """`function` is "module:name", and maps a trial to its measures.

    An `isolated` trial gets a new process, whose peak memory is the further measure `gigabytes`.
    """

    name: str
    function: str
    sets: Sequence[str]
    conditions: Sequence[str] = ("",)
    methods: Sequence[str] = ("labelproof",)
    seeds: int = 1
    isolated: bool = False

    def trials(self, data, sets=None, conditions=None, methods=None, seeds=None) -> Iterator[Trial]:
        """Methods vary fastest, so that a peer is timed straight after labelproof."""
        axes = (self.sets, sets), (self.conditions, conditions), (self.methods, methods)
        chosen = [[one for one in own if one in (wanted or own)] for own, wanted in axes]
        for seed, *names in product(range(seeds or self.seeds), *chosen):
            yield Trial(self.name, *names, seed, data)

    def run(self, trial: Trial) -> dict[str, float]:
        with warnings.catch_warnings(action="ignore"):
            figures = resolve_name(f"benchmarks.{self.function}")(trial)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        return figures | {"gigabytes": peak} if self.isolated else figures


def timed(function: Callable[..., Any], *args: Any, **keywords: Any) -> tuple[Any, float]:
    """The result of a call, and its CPU seconds."""
    started = time.process_time()
    return function(*args, **keywords), time.process_time() - started
