"""Check that audits are of the same rows, and give their OOD sets the same names and order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from labelproof._util.errors import InputError, quoted
from labelproof._util.options import option
from labelproof.auditing.result import KINDS, Audit


def paired(audits: Mapping[str, Audit], same_rows: bool) -> dict[str, Audit]:
    """The audits, with the OOD sets of each named and ordered as in the first.

    `same_rows` waives the checks on names and digests. Sizes and labels must still agree.
    """
    aligned: dict[str, Audit] = {}
    for name, audit in audits.items():
        # Against each earlier one, since the first may have no digest for the others to contradict.
        for earlier, other in aligned.items():
            try:
                audit = _aligned(audit, other, same_rows)
            except InputError as error:
                raise InputError(
                    f"{earlier} and {name} were audited on different rows: {error}. Audit every "
                    "model on the same rows in the same order (for runs, train with a test set). "
                    f"If only the names or the encoding differ, pass {option('same_rows', True)}."
                ) from None
        aligned[name] = audit
    return aligned


def _aligned(audit: Audit, like: Audit, same_rows: bool) -> Audit:
    ours, theirs = like.summary["data"], audit.summary["data"]
    _check_rows("the test set", ours["test"], theirs["test"], same_rows)
    # Two models may number the same classes in another order.
    y, other = like.predictions.y, audit.predictions.y
    classes, others = (np.array([*one.summary["classes"], ""], str) for one in (like, audit))
    if (y != other).any() and (differ := classes[y] != others[other]).any():
        raise InputError(f"{differ.sum():,} test labels differ, the first at row {differ.argmax()}")

    matches: dict[str, str] = {}
    for kind in KINDS:
        wanted, found = ([*one.ood_scores(one.summary["primary"], kind)] for one in (like, audit))
        spare = [name for name in found if name not in wanted]
        if len(wanted) != len(found) or (spare and not same_rows):
            names = " and ".join(quoted(sets) or "none" for sets in (wanted, found))
            raise InputError(f"their {kind} sets are {names} (NAME=PATH names a set)")
        matches |= {name: name if name in found else spare.pop(0) for name in wanted}
    sets = {name: theirs["sets"][own] for name, own in matches.items()}
    for name, one in sets.items():
        _check_rows(f"the set {name!r}", ours["sets"][name], one, same_rows)
    own_names = matches.values()
    values = {
        score: np.hstack([audit.id_scores(score), *(audit.ood_scores(score)[k] for k in own_names)])
        for score in audit.values
    }
    return replace(audit, summary=audit.summary | {"data": theirs | {"sets": sets}}, values=values)


def _check_rows(name: str, ours: Mapping[str, Any], theirs: Mapping[str, Any], same: bool) -> None:
    if ours["rows"] != theirs["rows"]:
        raise InputError(f"{name} has {ours['rows']:,} and {theirs['rows']:,} rows")
    # Digests count only if both were taken in the same way, which their prefix names.
    digests = {ours["digest"], theirs["digest"]} - {None}
    if not same and len(digests) == 2 and len({one.rpartition(":")[0] for one in digests}) == 1:
        raise InputError(f"the inputs of {name} differ")
