"""Dates as numbers: days since 1970, with the time of day as the fraction."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import islice

import numpy as np
import pandas as pd

from labelproof._util.errors import warn

DAY_FIRST, MONTH_FIRST, UNKNOWN = "day first", "month first", ""
"""How a column writes a date such as 01/02/2024. It stays unknown if it has none such."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:T|,? +(?:at )?)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?(?: [a-z]{2,4})?)?"
)
_FORMS = [
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<first>\d\d?)(?P<mark>[-/])(?P<second>\d\d?)(?P=mark)" + _YEAR,
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<year>\d{4})[-/](?P<month>\d\d)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"{_WEEKDAY}{_DAY}[-/ ]{_MONTH},?[-/ ]{_YEAR}",
        rf"{_WEEKDAY}{_MONTH}[- ]{_DAY},?[- ]{_YEAR}",
        rf"{_MONTH},?[- ](?P<year>\d{{4}})",
    )
]
_EITHER_ORDER = _FORMS[0]
_FIRST_YEAR_OF_THE_1900S = 69  # as POSIX reads a year of two digits
_SECONDS_A_DAY = 86_400


def days(text: str, order: str) -> float:
    """NaN if the text is no date, or if it could be two and `order` is unknown."""
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if found is None:
        return np.nan
    parts = found.groupdict()
    if "first" in parts:
        if order == UNKNOWN and int(parts["first"]) != int(parts["second"]):
            return np.nan
        names = ("day", "month") if order == DAY_FIRST else ("month", "day")
        parts.update(zip(names, (parts["first"], parts["second"]), strict=True))
    year, month, hour = int(parts["year"]), parts["month"], int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= _FIRST_YEAR_OF_THE_1900S else 2000
    month = int(month) if month.isdecimal() else 1 + _MONTHS.index(month.lower())
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    date = f"{year:04}-{month:02}-{int(parts.get('day', 1)):02}"
    try:
        moment = datetime.fromisoformat(
            f"{date}T{hour:02}{parts['rest'] or ''}{parts['zone'] or 'Z'}"
        )
    except ValueError:
        return np.nan
    return moment.timestamp() / _SECONDS_A_DAY


def as_written(values: np.ndarray) -> list[str]:
    """Days as 2024-01-31, with the time if it is not midnight. Missing ones are empty."""
    moments = np.rint(values * _SECONDS_A_DAY).astype("datetime64[s]").astype(str)
    return [text.removesuffix("T00:00:00").replace("NaT", "").replace("T", " ") for text in moments]


def look_like_dates(texts: Iterable[str | None]) -> bool:
    """Whether most of these have a date's form."""
    dated = [any(form.fullmatch(text) for form in _FORMS) for text in texts if text]
    return 2 * sum(dated) > len(dated)


def find_dates(columns: Mapping[str, np.ndarray], source: str) -> dict[str, str]:
    """The columns of categories that hold dates, and the order of day and month in each."""
    likely = {}
    for name, cells in columns.items():
        filled = (cell for cell in cells if cell is not None)
        if look_like_dates(list(dict.fromkeys(islice(filled, 2_000)))[:50]):
            likely[name] = pd.Series(cells, dtype=object).value_counts(sort=False)
    shown = {name: orders_shown(counts.index) for name, counts in likely.items()}
    in_table, orders = set().union(*shown.values()), {}
    for name, counts in likely.items():
        either = next(filter(None, map(_EITHER_ORDER.fullmatch, counts.index)), None)
        evidence = shown[name] or (in_table if either else set())
        order = next(iter(evidence)) if len(evidence) == 1 else UNKNOWN
        if either and order == UNKNOWN:
            warn(
                f"{source}: in column {name!r}, dates such as {either[0]!r} could have the day or "
                "the month first, so each is treated as a category. To use them as dates, write "
                "them as 2024-01-31."
            )
            continue
        dated = ~np.isnan([days(text, order) for text in counts.index])
        if counts[dated].sum() >= 9 * counts[~dated].sum() or dated.sum() >= 5 * (~dated).sum():
            orders[name] = order
            if either and len(either["year"]) == 2:
                warn(f"{source}: column {name!r} is read as dates, {order} and year last.")
    return orders


def orders_shown(texts: Iterable[str]) -> set[str]:
    """The orders that some date must have, since no month is above 12."""
    found = filter(None, map(_EITHER_ORDER.fullmatch, texts))
    above = {(int(date["first"]) > 12, int(date["second"]) > 12) for date in found}
    return {DAY_FIRST if first else MONTH_FIRST for first, second in above if first != second}


def as_days(
    cells: np.ndarray, order: str, name: str, source: str, start: int
) -> tuple[np.ndarray, str]:
    """A column of categories as days, and its order: `order`, unless its own dates show another."""
    codes, distinct = pd.factorize(cells)
    if len(shown := orders_shown(distinct)) == 1 and order not in shown:
        if order != UNKNOWN:
            warn(f"{source}: column {name!r} is read {min(shown)}, though it was {order} before.")
        order = min(shown)
    values = np.array([*(days(text, order) for text in distinct), np.nan])[codes]
    if (strays := np.isnan(values) & (codes >= 0)).any():
        cell = cells[strays.argmax()]
        either = order == UNKNOWN and _EITHER_ORDER.fullmatch(cell)
        fault = "could have the day or the month first" if either else "is not a date"
        warn(
            f"{source}, row {start + strays.argmax()}: {cell[:40]!r} in column {name!r} {fault}. "
            f"Such cells ({strays.sum():,}) are read as missing. Write a date as 2024-01-31."
        )
    return values, order
