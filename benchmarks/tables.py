"""Markdown tables of means from results.csv.

A table's cell is described by the merged keywords of the table, its row and its column:

- `suite`, `set`, `condition` and `method` choose lines. A list or a missing keyword averages: over
  seeds first, and then with each set alike.
- `show` is a format string over the measures, as in "{f1:.2f}". A missing measure leaves it empty.
- `against` names another method. `show` may then use `ratio[f1]`, `change[f1]`, and `firm[f1]`: the
  mean change without the set on which it is largest.
- `beside` lists methods, whose figures are joined by slashes.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from benchmarks.results import KEY

Keywords = Mapping[str, Any]


class Table:
    def __init__(
        self, corner: str, rows: Mapping[str, Keywords], columns: Mapping[str, Keywords], **shared
    ) -> None:
        self.corner, self.rows, self.columns, self.shared = corner, rows, columns, shared

    def markdown(self, results: pd.DataFrame) -> str:
        means = results.groupby([*KEY[:-1], "measure"], as_index=False)["value"].mean()
        lines = [[self.corner, *self.columns]]
        for title, row in self.rows.items():
            cells = (cell(means, **self.shared | row | one) for one in self.columns.values())
            lines.append([title, *cells])
        head, *body = ("| " + " | ".join(line) + " |" for line in lines)
        return "\n".join([head, "|---|" + "--:|" * len(self.columns), *body])


def each(key: str, names: Iterable[str], title: str = "`{}`") -> dict[str, Keywords]:
    """A row or column for each of these sets, conditions or methods."""
    return {title.format(name): {key: name} for name in names}


def cell(means: pd.DataFrame, show: str, against=None, beside=None, **chosen) -> str:
    if beside:
        parts = (cell(means, show, against, **chosen | {"method": one}) for one in beside)
        return " / ".join(part or "–" for part in parts)
    own = _by_set(means, chosen)
    figures = own.mean().to_dict()
    if against:
        other = _by_set(means, chosen | {"method": against})
        change = (own - other).dropna(axis=1, how="all")
        figures["ratio"] = (own / other).mean().dropna().to_dict()
        figures["change"] = change.mean().to_dict()
        figures["firm"] = ((change.sum() - change.max()) / (change.count() - 1)).to_dict()
    try:
        return re.sub(r"(?<!\w)-(?=\d)", "−", show.format_map(figures))
    except KeyError:
        return ""


def _by_set(means: pd.DataFrame, chosen: Keywords) -> pd.DataFrame:
    for key, names in chosen.items():
        means = means[means[key].isin([names] if isinstance(names, str) else names)]
    return means.groupby(["set", "measure"])["value"].mean().unstack()
