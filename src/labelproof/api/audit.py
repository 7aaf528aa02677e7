"""`labelproof audit`: what a frozen classifier's accuracy hides."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from labelproof._util.errors import warn
from labelproof._util.files import PathLike, finish_writing
from labelproof._util.options import option
from labelproof.api.job import (
    AUDIT,
    checked_seed,
    folder_job,
)
from labelproof.auditing.audit import audit_outputs
from labelproof.auditing.inputs.checks import Checked, Role, share_head, warn_of_overlap
from labelproof.auditing.inputs.saved import read_saved
from labelproof.auditing.inputs.trusted import judged_right
from labelproof.auditing.outputs import Outputs
from labelproof.auditing.result import Audit
from labelproof.auditing.scoring import chosen_names, score_names
from labelproof.io.dataset import Label
from labelproof.io.sources import named_sources
from labelproof.io.tables.csv import write_csv
from labelproof.io.tables.dialect import Dialect

Reader = Callable[[Any, str, Role, Checked | None], Checked]

_ARRAY_NAMES = {"logits", "probs", "pixel_values", "input_ids"}


def audit(
    test: Any,
    *,
    near: Any = None,
    far: Any = None,
    fit: Any = None,
    model: Any = None,
    scores: Sequence[str] | str | None = None,
    out: PathLike | None = None,
    classes: Sequence[Label] | None = None,
    noisy_fit: bool | None = None,
    noisy_test: bool = False,
    layer: Any = None,
    label: str | None = None,
    mean: Sequence[float] | str | None = None,
    std: Sequence[float] | str | None = None,
    size: int | None = None,
    device: str = "auto",
    seed: int = 0,
    text: Sequence[str] | str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
) -> Audit:
    """Audit a classifier for accuracy, OOD detection and uncertainty collapse.

    Args:
        test: In-distribution rows that the model did not train on. Without `model`, saved
            outputs: an .npz file or a mapping with `logits` or `probs` and optionally `y`,
            `features`, `weight` and `bias`; a table; logits; or a pair (logits, y). With `model`,
            inputs: a path, a table, an array, a pair (x, y), a torch Dataset or a DataLoader;
            for a text classifier, also a list of strings.
        near, far: OOD sets in the same forms: one, a list, or a mapping from names to sets.
            Strings in a bare list are paths, so texts go in a mapping.
        fit: Training rows in the same form, for the scores that learn from features.
        model: A labelproof run or model, any `torch.nn.Module`, a PreAct-ResNet's state dict or
            checkpoint file, or the folder or id of a transformers classifier of images or texts.
        scores: The scores to compute, beside the primary one. By default, all that can be.
        out: A folder to write audit.json, scores.csv and report.html in.
        classes: The name of each of the model's outputs, in order.
        noisy_fit: Whether the fit rows' labels may be wrong, so that only those that agree with
            their neighbours are believed. By default, true for a labelproof model only.
        noisy_test: Whether the test labels may be wrong. It changes the wording, not the figures.
        layer: The submodule, or its name, whose output is the features. By default, they are the
            input of the last linear layer.
        label: The label column, when a module's inputs are tables.
        mean, std, size: How uint8 images are prepared for a module. `std` also scales ODIN's
            step, so give it even for inputs that are normalised already.
        device: Where the model runs. "auto" leaves a module where it is.
        seed: For the bootstrap and for sampling features.
        text: The column that a transformers text classifier reads, or two for a pair of texts.
        separator, decimal, header_row, sheet, encoding: How every table file is written, where
            the reader should not guess.

    Returns:
        An `Audit`, with `summary` (audit.json), `verdict`, `unavailable`, and the tables
        `classes`, `scores`, `sets`, `groups` and `rows`.
    """
    seed = checked_seed(seed)
    chosen = None if scores is None else chosen_names(scores)
    ood = {"near": _named(near, "near"), "far": _named(far, "far")}
    wanted = (chosen or score_names()) if any(ood.values()) else []
    noisy_fit = _is_ours(model) if noisy_fit is None else noisy_fit
    vote = noisy_fit and any("mahalanobis" in name for name in wanted)
    classes = None if classes is None else list(classes)
    dialect = Dialect(separator, decimal, header_row, sheet, encoding)
    with folder_job(out, AUDIT, [test, near, far, fit, model]) as job:
        options = {"layer": layer, "label": label, "mean": mean, "std": std, "size": size}
        read = _reader(model, classes, options | {"text": text}, device, dialect, "odin" in wanted)
        sets = dict(_read_sets(read, test, ood, fit))
        sets = dict(zip(sets, share_head(list(sets.values())), strict=True))
        tested, fitted = sets["test", ""], sets.pop(("fit", ""), None)
        if fitted is not None:
            warn_of_overlap(fitted, list(sets.values()))
        result = audit_outputs(
            tested.outputs,
            near={name: sets["near", name].outputs for name in ood["near"]},
            far={name: sets["far", name].outputs for name in ood["far"]},
            fit=_trusting(fitted.outputs, vote) if fitted else None,
            classes=tested.classes,
            scores=chosen,
            noisy_labels=bool(noisy_test),
            seed=seed,
            test_name=Path(test).name if isinstance(test, str | os.PathLike) else "test",
        )
        if wanted and "odin" in result.unavailable and (cause := getattr(read, "no_odin", None)):
            result.unavailable["odin"] = cause
        result.summary["notes"] = job.notes
        if job.staging is not None:
            _write(result, job.staging)
    return result


def _named(given: Any, kind: str) -> dict[str, Any]:
    arrays = isinstance(given, Mapping) and given.keys() & _ARRAY_NAMES
    if arrays or (isinstance(given, list) and given and _is_row(given[0])):
        given = [given]
    return named_sources(given, unnamed=kind)


def _is_row(item: Any) -> bool:
    return isinstance(item[0] if isinstance(item, list) and item else item, int | float)


def _is_ours(model: Any) -> bool:
    if not isinstance(model, str | os.PathLike):
        return type(getattr(model, "model", model)).__module__ == "labelproof.model.model"
    path = Path(model).expanduser()
    finish_writing(path)
    return (path / "model.json").is_file() or path.name == "model.json"


def _reader(
    model: Any,
    classes: Sequence[Label] | None,
    options: dict[str, Any],
    device: str,
    dialect: Dialect,
    odin: bool,
) -> Reader:
    if model is not None and not _is_ours(model):
        from labelproof.api.audit_module import ModuleReader

        return ModuleReader(
            model, classes=classes, device=device, dialect=dialect, odin=odin, **options
        )
    if idle := [option(key) for key, value in options.items() if value is not None]:
        warn(f"{', '.join(idle)}: used only to run a model that labelproof did not train.")
    if model is None:
        return partial(read_saved, classes=classes, dialect=dialect)
    from labelproof.api.audit_run import RunReader

    if classes is not None:
        warn(f"{option('classes')} is not used, since a labelproof model knows its own.")
    return RunReader(model, device, odin, dialect)


def _read_sets(
    read: Reader, test: Any, ood: Mapping[Any, Mapping[str, Any]], fit: Any
) -> Iterator[tuple[tuple[str, str], Checked]]:
    """A reader that runs a module opens every set first, so that a faulty one wastes no time."""
    given: list[tuple[Any, str, Any]] = [("test", "", test)]
    given += [(kind, key, source) for kind, sets in ood.items() for key, source in sets.items()]
    given += [] if fit is None else [("fit", "", fit)]
    opened, tested = [], None
    for role, key, source in given:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else key or role
        rows = read.open(source, name, role) if hasattr(read, "open") else source
        opened.append((role, key, name, rows))
    for role, key, name, rows in opened:
        checked = read(rows, name, role, tested)
        tested = tested or checked
        yield (role, key), checked


def _trusting(fit: Outputs, noisy: bool) -> Outputs:
    if not noisy or fit.trusted is not None or fit.features is None or fit.y is None:
        return fit
    return replace(fit, trusted=judged_right(fit.features, fit.y))


def _write(result: Audit, folder: Path) -> None:
    from labelproof.report.audit.page import write_audit_page

    result.save(folder)
    write_csv(result.sets, folder / "scores.csv")
    write_audit_page(result, folder / "report.html")
