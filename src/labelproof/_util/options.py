"""An option's name in a message, spelt as the caller would type it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_FROM_SHELL = ContextVar("from_shell", default=False)


@contextmanager
def from_shell() -> Iterator[None]:
    """Inside this block, messages name flags. Elsewhere they name Python's keywords."""
    token = _FROM_SHELL.set(True)
    try:
        yield
    finally:
        _FROM_SHELL.reset(token)


def option(name: str, value: object = None) -> str:
    """`--max-error 0.1` or `max_error=0.1`. A switch has the value True."""
    if not _FROM_SHELL.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = "--" + name.replace("_", "-")
    return flag if value is None or value is True else f"{flag} {value}"
