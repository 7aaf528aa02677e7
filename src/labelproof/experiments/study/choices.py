"""What the published protocol leaves open, and what we chose."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from labelproof._util.errors import InputError, quoted
from labelproof.active.solver.logistic import C_GRID


@dataclass(frozen=True)
class Choices:
    start: str = "stratified"
    c_grid: tuple[float, ...] = C_GRID
    intercept: str = "penalised"
    exposure: str = "acquired"
    draws: str = "shared"
    steepness: float = 4.0
    trees: int = 100
    rows_per_tree: int = 4000
    forest_folds: int = 0
    holm: str = "by-family"
    cap: float = 0.49

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Choices":
        """From values or their text, as the user typed them."""
        values = {}
        for typed, value in given.items():
            name = typed.strip().replace("-", "_")
            if name not in _RULES:
                raise InputError(
                    f"There is no choice named {typed!r}. Choose from {quoted(_RULES, 20)}."
                )
            convert, allowed, expected = _RULES[name]
            try:
                values[name] = convert(value)
                valid = allowed(values[name])
            except (TypeError, ValueError):
                valid = False
            if not valid:
                raise InputError(f"The choice {name} cannot be {value!r}. Give {expected}.")
        return cls(**values)


def numbers(given: Any) -> tuple[float, ...]:
    """Distinct numbers in rising order, from a sequence or from text with commas."""
    parts = str(given).split(",") if isinstance(given, str | int | float) else given
    return tuple(sorted({float(part) for part in parts}))


_Rule = tuple[Callable[[Any], Any], Callable[[Any], bool], str]


def _one_of(*words: str) -> _Rule:
    return (lambda value: str(value).strip()), words.__contains__, " or ".join(words)


_RULES: dict[str, _Rule] = {
    "start": _one_of("stratified", "random"),
    "c_grid": (
        numbers,
        lambda grid: bool(grid) and all(0 < c < inf for c in grid),
        "positive numbers, such as 0.1,1,10",
    ),
    "intercept": _one_of("penalised", "free"),
    "exposure": _one_of("acquired", "all"),
    "draws": _one_of("shared", "separate"),
    "steepness": (float, lambda value: 0 <= value <= 50, "a number from 0 to 50"),
    "cap": (float, lambda value: 0 < value < 0.5, "a number above 0 and under 0.5"),
    "trees": (int, lambda value: value >= 20, "a whole number from 20 up"),
    "rows_per_tree": (int, lambda value: value >= 10, "a whole number from 10 up"),
    "forest_folds": (int, lambda value: value == 0 or 2 <= value <= 20, "0, or 2 to 20 folds"),
    "holm": _one_of("by-family", "together"),
}
