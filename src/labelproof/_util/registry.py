"""Names to implementations: one registry for each family of scores, learners, nets, strategies."""

import pkgutil
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from importlib.metadata import entry_points
from typing import TypeVar

from labelproof._util.errors import InputError, quoted

Entry = TypeVar("Entry")
Registered = TypeVar("Registered")


class Registry(Mapping[str, Entry]):
    """Filled on first use: from every module under `home`, then from other packages.

    Another package adds an entry with an entry point in `group` that names the object.
    """

    def __init__(self, kind: str, *, home: str, group: str) -> None:
        self._kind, self._home, self._group = kind, home, group
        self._entries: dict[str, Entry] = {}
        self._filled = False

    def register(self, name: str) -> Callable[[Registered], Registered]:
        """A decorator that files its class or function under `name`."""

        def add(entry: Registered) -> Registered:
            self._entries[name] = entry  # type: ignore[assignment]
            return entry

        return add

    def find(self, name: str) -> Entry:
        """The entry that a user named, or an error that lists the choices."""
        if name not in self:
            raise InputError(
                f"There is no {self._kind} named {name!r}. Choose from {quoted(self, len(self))}."
            )
        return self[name]

    def _all(self) -> dict[str, Entry]:
        if not self._filled:
            home = import_module(self._home)
            for module in pkgutil.iter_modules(getattr(home, "__path__", [])):
                import_module(f"{self._home}.{module.name}")
            for point in entry_points(group=self._group):
                self._entries.setdefault(point.name, point.load())
            self._filled = True
        return self._entries

    def __getitem__(self, name: str) -> Entry:
        return self._all()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())
