"""The one error and the one warning that are about the user's input."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input cannot be used. The message names the file, the place, the cause and the fix."""


class InputWarning(UserWarning):
    """The input was used, but the user should know how."""


def warn(message: str) -> None:
    """Tell the user something about their input. Commands print it, and reports repeat it."""
    warnings.warn(message, InputWarning, stacklevel=3)


def quoted(values: Iterable[object], most: int = 8) -> str:
    """List values for a message: 'a', 'b', 'c' and 12 more."""
    names = [repr(str(value)) for value in values]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """Keep the text of each `InputWarning` shown inside the block, for a result's notes."""
    notes: list[str] = []
    with warnings.catch_warnings():
        # First in line, so that a report's notes do not depend on the caller's filters.
        warnings.simplefilter("always", InputWarning)
        show = warnings.showwarning

        def keep(message: Warning | str, category: type[Warning], *where: object) -> None:
            if issubclass(category, InputWarning):
                if str(message) in notes:
                    return
                notes.append(str(message))
            show(message, category, *where)  # type: ignore[arg-type]

        warnings.showwarning = keep  # type: ignore[assignment]
        yield notes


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
