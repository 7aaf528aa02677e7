"""The error and the warning about the user's input, and the notes that results repeat."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

# The lists that take a note, the outermost first, and whether it is shown as a warning.
_COLLECTORS = ContextVar[tuple[tuple[list[str], ...], bool]]("notes", default=((), True))

# Only CUDA's allocator has a class for this. MPS, cuBLAS, cuDNN and the CPU have only their words.
_NO_MEMORY = re.compile("out of memory|ALLOC_FAILED|ALLOCATION_FAILED|DefaultCPUAllocator")


class InputError(ValueError):
    """The input cannot be used. The message names the file, the place, the cause and the fix."""


class InputWarning(UserWarning):
    """The input was used, but the user should know how."""


def warn(message: str) -> None:
    """Tell the user something about their input. Commands print it, and reports repeat it."""
    lists, shown = _COLLECTORS.get()
    repeated = bool(lists) and message in lists[0]
    for notes in lists:
        if message not in notes:
            notes.append(message)
    if shown and not repeated:
        warnings.warn(message, InputWarning, stacklevel=3)


def quoted(values: Iterable[object], most: int = 8) -> str:
    """List values for a message: 'a', 'b', 'c' and 12 more."""
    names = [repr(str(value)) for value in values]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """Keep each note that this thread gives inside the block, whatever the warning filters."""
    notes: list[str] = []
    lists, shown = _COLLECTORS.get()
    with _collecting((*lists, notes), shown):
        yield notes


def muted_notes() -> AbstractContextManager[None]:
    """Notes given inside the block reach only a `collect_notes` that is inside it too."""
    return _collecting((), shown=False)


@contextmanager
def _collecting(lists: tuple[list[str], ...], shown: bool) -> Iterator[None]:
    token = _COLLECTORS.set((lists, shown))
    try:
        yield
    finally:
        _COLLECTORS.reset(token)


def out_of_memory(error: BaseException) -> bool:
    """Whether memory ran out. PyTorch's `RuntimeError` must not pass for a fault of the input."""
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))
    )


def lacks_torch(error: ModuleNotFoundError) -> bool:
    return (error.name or "").partition(".")[0] == "torch"


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the package {error.name}. "
            f'In labelproof\'s folder, run: pip install ".[{extra}]"'
        ) from error
