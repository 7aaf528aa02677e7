"""What a study varies, checked once against the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field, PositiveFloat

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.options import option
from labelproof.active.opinions import parse_plan
from labelproof.active.round import DEFAULT_STRATEGY
from labelproof.active.solver.logistic import C_GRID
from labelproof.experiments.study.split import MOST_ROWS, split_sizes
from labelproof.io.dataset import Dataset

BASELINE = "random"
# None leaves this list: a stored study is rerun by the same command, and read by these names.
DEFAULT_PLANS = ("margin", "cautious", "badge", "kcenter", "cautious+recheck", DEFAULT_STRATEGY)
DEFAULT_RATES = (0.1, 0.2, 0.3)
HIGHEST_RATE = 0.45
FEWEST_SEEDS_TO_DECIDE = 6  # With fewer, no signed-rank test can reach p < 0.05.
_INITIAL, _BOUGHT, _ROUNDS = 20, 100, 20


def _numbers(given: Any) -> tuple[float, ...]:
    """Distinct numbers in rising order, from a sequence or from text with commas."""
    parts = given if np.iterable(given) and not isinstance(given, str) else str(given).split(",")
    return tuple(sorted({float(part) for part in parts}))


_CGrid = Annotated[tuple[PositiveFloat, ...], Field(min_length=1), BeforeValidator(_numbers)]


@pydantic.dataclasses.dataclass(frozen=True, config={"allow_inf_nan": False})
class Choices:
    """What the published protocol leaves open, and what we chose."""

    start: Literal["stratified", "random"] = "stratified"
    c_grid: _CGrid = C_GRID
    intercept: Literal["penalised", "free"] = "penalised"
    exposure: Literal["acquired", "all"] = "acquired"
    draws: Literal["shared", "separate"] = "shared"
    steepness: Annotated[float, Field(ge=0, le=50)] = 4.0
    trees: Annotated[int, Field(ge=20)] = 100
    rows_per_tree: Annotated[int, Field(ge=10)] = 4000
    forest_folds: Annotated[int, Field(ge=0, le=20)] = 0
    holm: Literal["by-family", "together"] = "by-family"
    cap: Annotated[float, Field(gt=0, lt=0.5)] = 0.49

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Choices":
        """From values or their text, as the user typed them."""
        values = {name.strip().replace("-", "_"): value for name, value in given.items()}
        if unknown := values.keys() - (names := cls.__annotations__):
            raise InputError(
                f"There is no choice named {quoted(unknown)}. Use {quoted(names, 20)}."
            )
        values |= {name: text.strip() for name, text in values.items() if isinstance(text, str)}
        try:
            return cls(**values)
        except pydantic.ValidationError as error:
            name, rule = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
            raise InputError(f"The choice {name} cannot be {values[name]!r}. {rule}.") from None


@dataclass(frozen=True)
class Design:
    """`plans` start with random. `rates` are above 0: clean labels are always run too."""

    plans: tuple[str, ...]
    rates: tuple[float, ...]
    budgets: tuple[int, ...]
    seeds: tuple[int, ...]
    choices: Choices = field(default_factory=Choices)

    def __post_init__(self) -> None:
        if self.choices.forest_folds == 1:
            raise InputError("The choice forest_folds cannot be 1. Give 0, or 2 to 20 folds.")
        if (highest := max(self.rates, default=0)) >= self.choices.cap:
            raise InputError(
                f"With the choice cap={self.choices.cap:g}, no row is wrong often enough for "
                f"difficulty-dependent noise to average {highest:g}. Give a cap above every rate."
            )

    @property
    def focus(self) -> str:
        """The strategy that the four hypotheses are about."""
        return "margin" if "margin" in self.plans else self.plans[min(1, len(self.plans) - 1)]


def checked_plans(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """Random comes first, and NAME+POLICY brings NAME, which it is compared with."""
    names = given.split(",") if isinstance(given, str) else given or DEFAULT_PLANS
    plans = [BASELINE]
    for plan in filter(None, (name.strip() for name in names)):
        plans += [parse_plan(plan)[0], plan]
    return tuple(dict.fromkeys(plans))


def checked_rates(given: str | Sequence[float] | None) -> tuple[float, ...]:
    try:
        rates = _numbers(DEFAULT_RATES if given is None else given)
    except (TypeError, ValueError):
        rates = (-1,)
    if not all(0 <= rate <= HIGHEST_RATE for rate in rates):
        raise InputError(
            f"The noise rates cannot be {given!r}. "
            f"Give fractions from 0 to {HIGHEST_RATE} with commas between, such as 0.1,0.2,0.3."
        )
    return tuple(rate for rate in rates if rate)


def checked_seeds(count: int, first: int) -> tuple[int, ...]:
    if count < FEWEST_SEEDS_TO_DECIDE:
        warn(f"With {count} seeds, no difference can be significant. Use 20 or more to decide.")
    return tuple(range(first, first + count))


def checked_budgets(
    data: Dataset, initial: int | None, batch: int | None, budget: int | None
) -> tuple[int, ...]:
    """The number of labels at each checkpoint. The defaults grow with the number of classes."""
    classes, pool = len(data.classes), _checked_pool(data)
    if initial is None:
        initial = max(classes, min(max(_INITIAL, 2 * classes), pool // 4))
    if initial < classes:
        raise InputError(
            f"{option('initial', initial)} cannot hold a row of each of the {classes} classes. "
            "Raise it."
        )
    if initial >= pool:
        raise InputError(
            f"{data.name} leaves a pool of {pool:,} rows, and the first {initial:,} labels use it "
            f"up. Give more labelled rows, or a lower {option('initial')}."
        )
    if budget is None:
        budget = initial + max(_BOUGHT, 10 * classes)
    if budget <= initial:
        raise InputError(
            f"A trial starts from {initial:,} labels and buys more. Give a {option('budget')} "
            f"above {initial:,}."
        )
    if budget > pool:
        warn(f"{data.name} leaves a pool of {pool:,} rows, so the budget is that, not {budget:,}.")
        budget = pool
    return (*range(initial, budget, batch or ceil((budget - initial) / _ROUNDS)), budget)


def _checked_pool(data: Dataset) -> int:
    pool, test = split_sizes(data.y)
    lone = [label for label, rows in zip(data.classes, test, strict=True) if not rows]
    if len(data.classes) - len(lone) < 2:
        raise InputError(
            f"{data.name} has a single row of {quoted(lone)}, which leaves nothing to test on. "
            "A study needs at least two classes with several labelled rows each."
        )
    if lone:
        warn(f"{data.name} has a single row of {quoted(lone)}. No score covers such a class.")
    if len(data) > MOST_ROWS:
        warn(f"{data.name} has {len(data):,} labelled rows. Each seed draws {MOST_ROWS:,} of them.")
    return int(np.sum(pool))
