"""Progress on stderr: a bar in a terminal, and an occasional line in a log."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")

SECONDS_BETWEEN_LINES = 15


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`, which shows the steps done and the time left."""
    console = Console(stderr=True)
    if console.is_interactive:
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task(escape(description), total=total)
            yield lambda steps: bar.advance(task, steps)
        return

    started = printed = time.monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, printed
        done += steps
        now = time.monotonic()
        if done and now - printed >= SECONDS_BETWEEN_LINES:
            printed = now
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            console.out(f"{description}: {done:,} of {total:,}, {left} left", highlight=False)

    yield advance


def track(steps: Sequence[T], description: str) -> Iterable[T]:
    """Iterate, and show progress."""
    with progress(description, len(steps)) as advance:
        for step in steps:
            yield step
            advance(1)
