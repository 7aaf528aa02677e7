"""Label noise added on purpose, for experiments."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labelproof._util.errors import InputError, quoted, warn
from labelproof.io.dataset import UNLABELLED, Dataset
from labelproof.io.noise.maps import next_class, read_map, read_matrix, usual_map

_FORMS = "none, sym:RATE, sym-exclusive:RATE, asym:RATE, asym:RATE:MAP, pair:RATE or matrix:FILE"


def add_noise(data: Dataset, spec: str, seed: int) -> tuple[Dataset, dict[str, Any]]:
    """Change some labels, and record how. The labels before become `y_true`, unless it is set.

    floor(RATE × labelled rows) rows are drawn. `realised_rate` is the share that really changed.
    """
    kind, rate, detail = parse_noise(spec)
    y, count = data.y.copy(), len(data.classes)
    labelled = np.flatnonzero(y != UNLABELLED)
    # Its own stream, so that a split made with the same seed is independent of the noise.
    rng = np.random.default_rng([seed, *b"noise"])
    drawn = rng.permutation(labelled)[: int((rate or 0) * len(labelled) + 1e-9)]
    record: dict[str, Any] = {"spec": spec, "kind": kind, "convention": "no noise added"}
    if kind == "sym":
        y[drawn] = rng.integers(count, size=len(drawn))
        record["convention"] = "symmetric, inclusive: redrawn from all classes"
    elif kind == "sym-exclusive":
        y[drawn] = (y[drawn] + rng.integers(1, count, size=len(drawn))) % count
        record["convention"] = "symmetric, exclusive: redrawn from the other classes"
    elif kind == "matrix":
        bounds = read_matrix(Path(detail), data.classes).cumsum(axis=1)[:, :-1]
        y[labelled] = (rng.random((len(labelled), 1)) >= bounds[y[labelled]]).sum(axis=1)
        record["convention"] = "each label drawn from its class's row of the given matrix"
    elif kind != "none":
        targets, record["convention"] = _class_map(data, kind, detail)
        y[drawn] = targets[y[drawn]]
        names = [str(label) for label in data.classes]
        record["map"] = {names[a]: names[b] for a, b in enumerate(targets) if a != b}
    changed = int((y != data.y).sum())
    record |= {"requested_rate": rate, "realised_rate": changed / max(len(labelled), 1)}
    if kind == "none":
        return data, record
    return replace(data, y=y, y_true=data.y if data.y_true is None else data.y_true), record


def parse_noise(spec: str) -> tuple[str, float | None, str]:
    """The kind, the rate, and the map or file. Call it to refuse a bad spec before long work."""
    kind, _, rest = spec.strip().partition(":")
    if kind == "none" and not rest:
        return kind, 0.0, ""
    if kind == "matrix" and rest:
        return kind, None, rest
    text, _, detail = rest.partition(":")
    if kind not in ("sym", "sym-exclusive", "asym", "pair") or (detail and kind != "asym"):
        raise InputError(f"The noise {spec!r} is not understood. Use {_FORMS}.")
    try:
        rate = float(text)
    except ValueError:
        rate = np.nan
    if not 0 <= rate <= 1:
        raise InputError(f"The noise {spec!r} needs a rate from 0 to 1, as in {kind}:0.2.")
    return kind, rate, detail


def _class_map(data: Dataset, kind: str, detail: str) -> tuple[np.ndarray, str]:
    if detail:
        return read_map(detail, data.classes), "asymmetric: the given class map"
    if kind == "asym":
        if usual := usual_map(data.classes):
            return usual
        warn(
            f"The classes {quoted(data.classes, 4)} have no usual map, so asymmetric noise moves "
            "each to the next. To choose, use asym:RATE:FROM=TO,FROM=TO."
        )
    return next_class(len(data.classes)), "pair: each class to the next, and the last to the first"
