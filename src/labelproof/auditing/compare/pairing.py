"""Whether two audits are of the same rows, and their OOD sets under one set of names."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labelproof._util.errors import InputError, quoted
from labelproof._util.options import option
from labelproof.auditing.result import KINDS, Audit

_FIX = "Audit every model on the same rows, in the same order (for runs, train with a test set)."


class _Differ(Exception):
    """The message says how, and what to do."""


def paired(audits: Mapping[str, Audit], same_rows: bool) -> dict[str, Audit]:
    """The audits, with the OOD sets of each named and ordered as in the first.

    `same_rows` vouches for what the audits cannot show. Sizes and labels must still agree.
    """
    names = list(audits)
    aligned = {names[0]: audits[names[0]]}
    for name in names[1:]:
        # Against each earlier one, since the first may have no digest for the others to contradict.
        matches = []
        for earlier in aligned:
            try:
                _check_test_rows(audits[earlier], audits[name], same_rows)
                matches.append(_match_sets(audits[earlier], audits[name], same_rows))
            except _Differ as how:
                raise InputError(
                    f"{earlier} and {name} were audited on different rows, so they cannot be "
                    f"paired: {how}"
                ) from None
        aligned[name] = _renamed(audits[name], matches[0])
    return aligned


def _check_test_rows(first: Audit, second: Audit, same_rows: bool) -> None:
    y, other = first.answers.y, second.answers.y
    if len(y) != len(other):
        raise _Differ(f"they have {len(y):,} and {len(other):,} test rows. {_FIX}")
    # Two models may number the same classes in another order.
    names = [np.array([*map(str, one.summary["classes"]), ""]) for one in (first, second)]
    if not np.array_equal(y, other) and (differ := names[0][y] != names[1][other]).any():
        raise _Differ(
            f"{differ.sum():,} test labels differ, the first at row {differ.argmax()}. {_FIX}"
        )
    tests = (one.summary["data"]["test"] for one in (first, second))
    if not same_rows and _same_inputs(*tests) is False:
        raise _Differ(f"the test inputs differ. {_FIX} {_vouch()}")


def _match_sets(first: Audit, second: Audit, same_rows: bool) -> dict[str, str]:
    """Each of the first's OOD sets to the second's name for it."""
    ours, theirs = (one.summary["data"]["sets"] for one in (first, second))
    matches: dict[str, str] = {}
    for kind in KINDS:
        wanted = [name for name in ours if ours[name]["kind"] == kind]
        left = [name for name in theirs if theirs[name]["kind"] == kind]
        listing = f"their {kind} sets are {quoted(wanted) or 'none'} and {quoted(left) or 'none'}."
        if len(wanted) != len(left):
            raise _Differ(f"{listing} {_FIX}")
        for name in wanted:
            alike = [other for other in left if _same_inputs(ours[name], theirs[other])]
            alike += [other for other in left if other == name]
            alike += [other for other in left if _untagged(other, second) == _untagged(name, first)]
            if not alike and not same_rows:
                raise _Differ(f"{listing} Name the same sets alike, with NAME=PATH. {_vouch()}")
            matches[name] = (alike or left)[0]
            left.remove(matches[name])
            _check_set(name, ours[name], theirs[matches[name]], same_rows)
    return matches


def _check_set(name: str, ours: Mapping[str, Any], theirs: Mapping[str, Any], same: bool) -> None:
    if ours["rows"] != theirs["rows"]:
        raise _Differ(f"the set {name!r} has {ours['rows']:,} and {theirs['rows']:,} rows. {_FIX}")
    if not same and _same_inputs(ours, theirs) is False:
        raise _Differ(f"the inputs of the set {name!r} differ. {_FIX} {_vouch()}")


def _same_inputs(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool | None:
    """None unless both have a digest, taken in the same way."""
    one, other = first["digest"], second["digest"]
    if not one or not other or one.rpartition(":")[0] != other.rpartition(":")[0]:
        return None
    return one == other


def _untagged(name: str, audit: Audit) -> list[str]:
    """A set's name less the model's tag: ce_mnist beside ce_test.npz is mnist."""
    parts = r"[^\W\d_]+|\d+"
    tags = re.findall(parts, Path(audit.summary["data"]["test"]["name"]).stem.lower())
    return [part for part in re.findall(parts, name.lower()) if part not in tags] or [name]


def _renamed(audit: Audit, matches: Mapping[str, str]) -> Audit:
    data = audit.summary["data"]
    if list(matches) == list(matches.values()) == list(data["sets"]):
        return audit
    values = {
        score: np.concatenate(
            [audit.inside(score), *map(audit.outside(score).get, matches.values())]
        )
        for score in audit.values
    }
    sets = {name: data["sets"][own] for name, own in matches.items()}
    return replace(audit, summary=audit.summary | {"data": data | {"sets": sets}}, values=values)


def _vouch() -> str:
    return f"If they are the same rows in the same order, say so with {option('same_rows', True)}."
