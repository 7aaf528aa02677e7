"""Named arrays become `Outputs`, or a message that names the array and the cause."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from labelproof._util.blocks import per_row, row_blocks
from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.options import option
from labelproof.auditing.inputs.labels import class_numbers
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.scores.softmax import SMALLEST_PROBABILITY
from labelproof.auditing.scoring import FROM_MODEL
from labelproof.io.dataset import Label

Role = Literal["test", "near", "far", "fit"]

SUM_TOLERANCE = 1e-4
LARGEST = 1e38  # float32's range, within which no square overflows in float64
_OVERLAP = 0.05
_TELLING_VALUES = 40


@dataclass(frozen=True, eq=False)
class Checked:
    """One set's outputs, what messages call it, and the names of the classes if it gave them."""

    name: str
    outputs: Outputs
    classes: tuple[Label, ...] | None = None


def check_arrays(
    arrays: Mapping[str, Any], name: str, role: Role, test: Checked | None = None
) -> Checked:
    """Check one set, and that it comes from the same model as `test`."""
    features = _matrix(arrays, "features", name)
    logits, probs = _class_scores(arrays, name, test)
    if logits is None:
        if role != "fit" or features is None:
            raise InputError(_no_outputs(arrays, name))
        logits = np.empty((len(features), 0))
    if features is not None and len(features) != len(logits):
        raise InputError(
            f"{name}: features has {len(features):,} rows, but the logits or probs have "
            f"{len(logits):,}. Save a row for each input, in the same order."
        )
    if test is not None:
        _check_like(test, logits, features, name)
    n_classes = (logits if test is None else test.outputs.logits).shape[1]
    weight, bias = _head(arrays, name, n_classes, features)
    y, classes = None, None
    if role in ("test", "fit"):
        y, classes = class_numbers(
            arrays, name, len(logits), n_classes, test.classes if test else None
        )
    given = {key: _column(arrays, key, name, len(logits)) for key in FROM_MODEL if key in arrays}
    trusted = None
    if role == "fit" and "trusted" in arrays:
        trusted = _column(arrays, "trusted", name, len(logits))
        if not np.isin(trusted, (0, 1)).all():
            raise InputError(f"{name}: trusted must be true or false in each row. Save a mask.")
        trusted = trusted.astype(bool)
    outputs = Outputs(logits, y, features, weight, bias, given, probs, trusted)
    return Checked(name, outputs, classes)


def share_head(sets: Sequence[Checked]) -> list[Checked]:
    """Give every set the model's one head. Fit rows that lack logits get them from it."""
    owners = [one for one in sets if one.outputs.weight is not None]
    if not owners:
        return list(sets)
    weight, bias = owners[0].outputs.head
    shared = []
    for one in sets:
        outputs = one.outputs
        if outputs.weight is not None and not (
            outputs.weight.shape == weight.shape
            and np.abs(outputs.weight - weight).max() <= 1e-2 * np.abs(weight).max()
        ):
            raise InputError(
                f"{one.name}: weight differs from that in {owners[0].name}. "
                "Give outputs of one and the same model."
            )
        if outputs.features is not None and outputs.h.shape[1] != weight.shape[1]:
            raise InputError(
                f"{one.name}: features has {outputs.h.shape[1]} columns, but weight in "
                f"{owners[0].name} has {weight.shape[1]}. Save the input of that layer."
            )
        if not outputs.logits.shape[1]:
            parts = [outputs.h[rows] @ weight.T + bias for rows in row_blocks(outputs.h)]
            outputs = replace(outputs, logits=np.concatenate(parts))
        shared.append(replace(one, outputs=replace(outputs, weight=weight, bias=bias)))
    return shared


def warn_of_overlap(fit: Checked, others: Sequence[Checked]) -> None:
    """A row that was fitted on is its own nearest neighbour, so it looks too ordinary."""
    if fit.outputs.features is None:
        return
    direction = np.random.default_rng(0).normal(size=fit.outputs.h.shape[1])
    seen = per_row(lambda h: np.vecdot(h, direction), fit.outputs.h)
    for one in others:
        if one.outputs.features is not None:
            share = np.isin(per_row(lambda h: np.vecdot(h, direction), one.outputs.h), seen).mean()
            if share > _OVERLAP:
                warn(
                    f"{share:.0%} of the rows of {one.name} are also fit rows, which biases every "
                    "fitted score. Fit on training rows only."
                )


def _no_outputs(arrays: Mapping[str, Any], name: str) -> str:
    fix = "Save the model's outputs with numpy.savez(path, logits=logits, y=labels)."
    if "x" in arrays:
        fix = f"It holds inputs, so name the model to run on them with {option('model')}."
    return (
        f"{name} has no array named 'logits' or 'probs', only {quoted(arrays) or 'nothing'}. {fix}"
    )


def _class_scores(
    arrays: Mapping[str, Any], name: str, test: Checked | None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Logits (n, K), and the probabilities if the logits are only their log."""
    key = "logits" if "logits" in arrays else "probs"
    if (values := _matrix(arrays, key, name, one_column=True)) is None:
        return None, None
    if key == "logits" and _look_like_probabilities(values, test):
        warn(
            f"{name}: logits holds probabilities, and is read as probs. For Energy and the scores "
            "built on it, save the model's outputs from before the softmax or sigmoid."
        )
    elif key == "logits":
        if values.size >= _TELLING_VALUES and 0 <= values.min() < values.max() <= 1:
            warn(
                f"{name}: logits holds only values from 0 to 1, though its rows do not sum to 1. "
                "If they are sigmoid outputs, save the values from before the sigmoid instead."
            )
        return values if values.shape[1] > 1 else values * np.array([-0.5, 0.5]), None
    elif (cause := _why_not_probabilities(values)) is not None:
        raise InputError(
            f"{name}: {cause}. If these are raw model outputs, save them as logits instead. If "
            "they are rounded, or lack a class, save every class's probability in full."
        )
    if values.shape[1] == 1:
        values = np.hstack([1 - values.astype(np.float64), values])
    logits = np.maximum(values, SMALLEST_PROBABILITY, dtype=np.float64)
    return np.log(logits, out=logits), values


def _look_like_probabilities(values: np.ndarray, test: Checked | None) -> bool:
    # One column within 0 and 1 proves little, so it follows the test rows.
    if values.shape[1] == 1 and test is not None and test.outputs.probs is None:
        return False
    return _why_not_probabilities(values, sum_tolerance=1e-2) is None


def _why_not_probabilities(values: np.ndarray, sum_tolerance: float = SUM_TOLERANCE) -> str | None:
    if values.min() < -SUM_TOLERANCE or values.max() > 1 + SUM_TOLERANCE:
        row, column = np.unravel_index(
            (np.abs(values - 0.5) > 0.5 + SUM_TOLERANCE).argmax(), values.shape
        )
        return f"row {row} of probs holds {values[row, column]:.6g}, which is not from 0 to 1"
    if values.shape[1] == 1:
        return None
    sums = values.sum(axis=1, dtype=np.float64)
    off = np.abs(sums - 1) > max(sum_tolerance, 2 * np.finfo(values.dtype).eps)
    if not off.any():
        return None
    return f"row {off.argmax()} of probs sums to {sums[off.argmax()]:.6g}, not 1"


def _check_like(test: Checked, logits: np.ndarray, features: np.ndarray | None, name: str) -> None:
    model = test.outputs
    if logits.shape[1] not in (0, model.logits.shape[1]):
        raise InputError(
            f"{name}: the logits or probs have {logits.shape[1]} classes, but those of {test.name} "
            f"have {model.logits.shape[1]}. Give outputs of one and the same model."
        )
    if features is not None and model.features is not None:
        width = model.features.shape[1]
        if features.shape[1] != width:
            raise InputError(
                f"{name}: features has {features.shape[1]} columns, but those of {test.name} have "
                f"{width}. Save the same layer of the same model for every set."
            )


def _head(
    arrays: Mapping[str, Any], name: str, n_classes: int, features: np.ndarray | None
) -> tuple[np.ndarray | None, np.ndarray | None]:
    if "weight" not in arrays:
        return None, None
    weight = np.atleast_2d(_numbers(arrays["weight"], "weight", name))
    heights = (1, 2) if n_classes == 2 else (n_classes,)
    widths = weight.shape if features is None else features.shape[1:]
    # Keras and JAX keep the layer the other way round from PyTorch.
    fitting = [w for w in (weight, weight.T) if len(w) in heights and w.shape[1] in widths]
    if weight.ndim != 2 or not fitting:
        raise InputError(
            f"{name}: weight has shape {weight.shape}, but a last layer's is (classes, features), "
            f"here ({n_classes}, {'any' if features is None else widths[0]}). Save that layer's."
        )
    weight = fitting[0]
    bias = _numbers(arrays.get("bias", np.zeros(len(weight))), "bias", name).ravel()
    if len(bias) != len(weight):
        raise InputError(
            f"{name}: bias has {len(bias)} values, but weight is for {len(weight)} outputs. "
            "Save the bias of the same layer."
        )
    if len(weight) == 1:
        return np.vstack([-weight, weight]) / 2, np.append(-bias, bias) / 2
    return weight, bias


def _matrix(
    arrays: Mapping[str, Any], key: str, name: str, one_column: bool = False
) -> np.ndarray | None:
    if key not in arrays:
        return None
    values = _numbers(arrays[key], key, name)
    if values.size and values.ndim > 2 and values.size == np.prod(values.shape[:2]):
        values = values.reshape(values.shape[:2])  # pooled, but not flattened
    if one_column and values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2 or not values.size:
        raise InputError(
            f"{name}: {key} has shape {values.shape}. Give a row for each input, at least one, "
            f"and a column for each {'class' if one_column else 'feature'}."
        )
    return values


def _column(arrays: Mapping[str, Any], key: str, name: str, n: int) -> np.ndarray:
    values = _numbers(arrays[key], key, name)
    if values.shape not in ((n,), (n, 1)):
        raise InputError(
            f"{name}: {key} has shape {values.shape}, but there are {n:,} rows. "
            "Give one value for each row."
        )
    return values.ravel()


def _numbers(given: Any, key: str, name: str) -> np.ndarray:
    try:
        values = np.asarray(given)
        if values.dtype.kind != "f" or values.itemsize > 8:
            values = values.astype(
                np.float64, casting="unsafe" if values.dtype == object else "same_kind"
            )
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{name}: {key} is not an array of numbers with rows of one length. Save it as floats."
        ) from error
    if values.size and not -LARGEST < float(values.min()) <= float(values.max()) < LARGEST:
        place = np.unravel_index((np.abs(values, dtype=float) < LARGEST).argmin(), values.shape)
        shown = "NaN" if np.isnan(values[place]) else f"{values[place]:g}"
        raise InputError(
            f"{name}: {key} holds {shown} at row {', column '.join(map(str, place[:2])) or 0}. "
            "Every value must be finite. Check the model and that input, or drop the row."
        )
    return values
