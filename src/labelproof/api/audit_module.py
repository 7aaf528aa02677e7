"""Run a classifier that labelproof did not train on the sets of an audit."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from labelproof._util.errors import InputError, quoted, warn
from labelproof._util.options import option
from labelproof.auditing.adapters import hub, resnet
from labelproof.auditing.adapters.inputs import Pixels, Rows
from labelproof.auditing.adapters.probe import Probe
from labelproof.auditing.adapters.texts import TextModel, TextRows
from labelproof.auditing.inputs.checks import Checked, Role, check_arrays
from labelproof.auditing.inputs.labels import Classes, class_numbers, label_places
from labelproof.auditing.inputs.saved import as_numpy
from labelproof.io.dataset import UNLABELLED, Columns, Dataset, Label
from labelproof.io.schema import Schema
from labelproof.io.tables.dialect import Dialect
from labelproof.nn.device import moved, pick_device

Numbers = Sequence[float] | float | str | None


class ModuleReader:
    """Runs a module, a PreAct-ResNet checkpoint or a transformers classifier on each set."""

    def __init__(
        self,
        model: Any,
        *,
        layer: Any,
        mean: Numbers,
        std: Numbers,
        size: int | None,
        label: str | None,
        text: Any,
        dialect: Dialect,
        classes: Sequence[Label] | None,
        device: str,
        odin: bool,
    ) -> None:
        self._pixels = Pixels(_numbers(mean, "mean"), _numbers(std, "std"), size)
        self._label, self._classes, self._odin, self._dialect = label, classes, odin, dialect
        self._table: Schema | None = None
        self._texts: TextModel | None = None
        self._labelled: list[tuple[Rows | TextRows, str, Role]] = []
        module: Any = model
        if not isinstance(model, nn.Module):
            module = moved(self._load(model), pick_device(device))
        if hasattr(module, "main_input_name"):
            self._classes = classes or hub.class_names(module)
            if module.main_input_name == "pixel_values" and self._pixels == Pixels():
                self._use_processor(hub.image_processor(module))
            elif module.main_input_name == "input_ids":
                self._texts = TextModel(module, Columns.of(label, text=text), dialect)
        if text and self._texts is None:
            warn(f"{option('text')} is not used, since this is no transformers text classifier.")
        self._probe = Probe(module, layer, device, self._pixels.std or [1.0])

    @property
    def no_odin(self) -> str | None:
        return self._probe.no_odin

    def open(self, source: Any, name: str, role: Role) -> Rows | TextRows:
        """Read a set, and check its labels if the model names its classes. Open all sets first."""
        rows: Rows | TextRows | None = self._texts.rows(source, name) if self._texts else None
        if rows is None:
            rows = Rows(source, name, self._pixels, self._label, self._table, self._dialect)
            if role == "test" and rows.data is not None and rows.data.kind == "table":
                self._table = Schema.of(rows.data)
        if role in ("test", "fit"):
            self._labelled.append((rows, name, role))
            if self._classes is not None:
                self._check_labels(len(self._classes))
        return rows

    def __call__(
        self, rows: Rows | TextRows, name: str, role: Role, test: Checked | None
    ) -> Checked:
        odin = self._odin and role != "fit"
        arrays: dict[str, Any] = self._probe.run(rows, name, odin, self._check_labels)
        if isinstance(rows, TextRows):
            for key in arrays.keys() & {"logits", "features"}:
                arrays[key] = arrays[key][np.argsort(rows.order)]
        known = test.classes if test else None
        arrays |= self._labels(rows, role, known, arrays["logits"].shape[1])
        checked = check_arrays(arrays, name, role, test)
        return replace(checked, outputs=replace(checked.outputs, digest=rows.digest))

    def _check_labels(self, width: int) -> None:
        """Check every set's labels early, and not after an hour of running the model."""
        known = None
        for rows, name, role in self._labelled:
            arrays = self._labels(rows, role, known, width)
            count = len(np.atleast_1d(arrays.get("y", ())))
            known = class_numbers(arrays, name, count, max(2, width), known)[1]

    def _labels(
        self, rows: Rows | TextRows, role: Role, known: Classes, width: int
    ) -> dict[str, Any]:
        arrays: dict[str, Any] = {} if self._classes is None else {"classes": self._classes}
        if rows.y is not None:
            return arrays | {"y": as_numpy(rows.y)}
        if rows.data is not None and rows.data.classes and role in ("test", "fit"):
            return arrays | _file_labels(rows.data, role, self._classes or known, max(2, width))
        return arrays

    def _load(self, model: Any) -> nn.Module:
        name = "The state dict"
        if isinstance(model, str | os.PathLike):
            name, path = os.fspath(model), Path(model).expanduser()
            if (path / "config.json").is_file() or _is_hub_id(path):
                return hub.load_classifier(str(path) if path.is_dir() else path.as_posix())
            if not path.is_file():
                raise InputError(
                    f"There is no model at {name}. Name a folder that `labelproof train` wrote, a "
                    "PreAct-ResNet checkpoint, or a transformers classifier's folder or id."
                )
            model = resnet.read_checkpoint(path)
        elif not isinstance(model, Mapping):
            raise InputError(
                f"The model is a {type(model).__name__}. Give a torch.nn.Module, a state dict, a "
                "labelproof model or a path. For any other model, pass its outputs instead."
            )
        net = resnet.preact_resnet(model, name)
        if self._pixels.mean is None and self._pixels.std is None:
            hundred = net.head.out_features == 100
            mean, std = resnet.CIFAR100_SCALE if hundred else resnet.CIFAR10_SCALE
            self._pixels = replace(self._pixels, mean=mean, std=std)
            warn(
                f"A checkpoint does not say how its images were scaled. DivideMix's mean {mean} "
                f"and deviation {std} are assumed. Set others with {option('mean')} and "
                f"{option('std')}."
            )
        return net

    def _use_processor(self, processor: Any) -> None:
        if processor is None:
            warn(
                "No image processor was saved with the model, so uint8 images are only divided by "
                f"255. Set its preprocessing with {option('mean')}, {option('std')} and "
                f"{option('size')}."
            )
            return
        std = np.ravel(processor.image_std).tolist() if processor.do_normalize else [1.0]
        self._pixels = Pixels(std=tuple(std), processor=processor)


def _file_labels(
    data: Dataset, role: Role, known: Sequence[Label] | None, n_classes: int
) -> dict[str, Any]:
    """A file's labels name the model's classes, number its outputs, or list them all in order."""
    codes = data.y_true if role == "test" and data.y_true is not None else data.y
    y, names = np.array([*data.classes, None], object)[codes], list(map(str, data.classes))
    matches = label_places(data.classes, known or ())
    # One that names another output than its own place shows that the file's order is not theirs.
    misplaced = any(match not in (None, UNLABELLED, place) for place, match in enumerate(matches))
    by_number = set(names) <= set(map(str, range(UNLABELLED, n_classes)))
    if None not in matches or misplaced or by_number or len(names) != n_classes:
        return {"y": y}
    warn(
        f"{data.name}: the model's outputs are taken to be the classes {quoted(names)}, in that "
        f"order. If they are not, give their order with {option('classes')}."
    )
    return {"y": y, "classes": data.classes}


def _is_hub_id(path: Path) -> bool:
    """OWNER/NAME, or one of the hub's first ids, which have no owner: roberta-large-mnli."""
    if path.suffix.lower() in (".pt", ".pth", ".tar", ".ckpt", ".bin", ".safetensors"):
        return False
    if len(path.parts) == 1:
        return not path.exists() and bool(re.search("bert.?-(base|large)-", path.name))
    return len(path.parts) == 2 and not path.parent.exists()


def _numbers(given: Numbers, flag: str) -> tuple[float, ...] | None:
    if given is None:
        return None
    parts = given.strip("()[]").replace(",", " ").split() if isinstance(given, str) else given
    try:
        values = np.ravel(as_numpy(parts)).astype(float)
    except ValueError:
        values = np.empty(0)
    if not len(values) or not np.isfinite(values).all() or (flag == "std" and values.min() <= 0):
        raise InputError(
            f"{option(flag)} is {given!r}. Give a number for each channel, such as 0.25,0.24,0.26, "
            "for pixels that run from 0 to 1. A deviation must be above 0."
        )
    return tuple(values.tolist())
