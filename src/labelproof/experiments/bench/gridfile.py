"""A grid file, read and checked: one or more blocks, each the product of its lists."""

import difflib
import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from labelproof._util.errors import InputError, quoted
from labelproof._util.files import PathLike
from labelproof.auditing.scoring import chosen_names
from labelproof.features.fit import split_name
from labelproof.io.dataset import Columns
from labelproof.io.named.catalogue import set_name
from labelproof.io.noise.added import parse_noise
from labelproof.io.sources import named_sources
from labelproof.io.tables.dialect import Dialect

READY = {path.stem: path for path in sorted(Path(__file__).with_name("grids").glob("*.toml"))}
LOGIT_SCORES = ("energy", "msp", "maxlogit", "margin", "entropy")


@dataclass(frozen=True)
class _Key:
    """What a key takes. A list of one value may be given without its brackets."""

    types: tuple[type, ...]
    example: str
    least: int = 0

    @property
    def listed(self) -> bool:
        return self.example.startswith("[")

    def accepts(self, value: object) -> bool:
        if type(value) not in self.types:
            return False
        return self.least <= value < math.inf if isinstance(value, int | float) else value != ""


KEYS = {
    "data": _Key((str,), '["train.npz"]'),
    "test": _Key((str,), '"test.npz"'),
    "near": _Key((str,), '["other.npz"]'),
    "far": _Key((str,), '["mnist"]'),
    "noise": _Key((str,), '["none", "sym:0.5"]'),
    "learners": _Key((str,), '["ce", "psscl"]'),
    "vmr": _Key((int, float), "[0, 0.1]"),
    "seeds": _Key((int,), "[0, 1, 2]"),
    "epochs": _Key((int,), "20", least=1),
    "batch": _Key((int,), "512", least=4),
    "compile": _Key((bool,), "true"),
    "net": _Key((str,), '"mlp"'),
    "encoder": _Key((str,), '"dinov2-small"'),
    "preset": _Key((str,), '["cifar10-asym", "cifar10"]'),
    "scores": _Key((str,), '["knn", "novelty"]'),
    "rows": _Key((int,), "5000", least=2),
    "test_rows": _Key((int,), "2000", least=2),
    "real_noise": _Key((bool,), "true"),
    "label": _Key((str, int), '"class"', least=1),
    "id": _Key((str, int), '"id"', least=1),
    "ignore": _Key((str, int), '["date"]', least=1),
    "text": _Key((str, int), '["review"]', least=1),
    "separator": _Key((str,), '";"'),
    "decimal": _Key((str,), '","'),
    "header_row": _Key((int,), "3"),
    "sheet": _Key((str, int), '"Data"', least=1),
    "encoding": _Key((str,), '"cp1252"'),
    "base": _Key((str,), '"pixels"'),
}
_REQUIRED = ("data", "test", "learners")
_DEFAULTS = {"noise": ("none",), "vmr": (0,), "seeds": (0, 1, 2)}
_MAY_BE_EMPTY = ("near", "far", "preset", "scores", "ignore", "text")


@dataclass(frozen=True)
class Task:
    """A training set under its name, with the sets that it is tested on, and how to read them."""

    name: str
    data: str
    test: str
    near: tuple[tuple[str, str], ...]
    far: tuple[tuple[str, str], ...]
    columns: Columns
    dialect: Dialect
    encoder: str | None
    rows: int | None
    test_rows: int | None
    real_noise: bool | None

    @property
    def sources(self) -> list[str]:
        return [self.data, self.test, *(source for _, source in self.near + self.far)]


@dataclass(frozen=True)
class Block:
    """`place` is for messages. `noise` maps each spec as typed to one whose paths are whole."""

    place: str
    tasks: tuple[Task, ...]
    noise: Mapping[str, str]
    learners: tuple[str, ...]
    vmr: tuple[float, ...]
    seeds: tuple[int, ...]
    net: str | None
    epochs: int | Mapping[str, int] | None
    presets: tuple[str, ...]
    scores: tuple[str, ...]
    batch: int | None
    compiled: bool


def find_grid(grid: PathLike) -> Path:
    """A file, or else the ready grid of that name."""
    path = Path(grid).expanduser()
    if path.is_file():
        return path
    if (name := str(grid).lower().removesuffix(".toml")) in READY:
        return READY[name]
    raise InputError(
        f"There is no grid file {str(grid)!r}. Check the path, or name a ready grid: "
        f"{quoted(READY)}."
    )


def read_grid(path: Path) -> list[Block]:
    """Keys at the top of the file hold for each `[[block]]` that does not set its own."""
    content = _content(path)
    tables = content.pop("block", None)
    with located(str(path)):
        shared = _DEFAULTS | _checked(content)
        if tables is None:
            return [_block(str(path), shared, path.parent)]
        if not (tables and isinstance(tables, list) and all(type(t) is dict for t in tables)):
            raise InputError("Start each block with a line [[block]], in double brackets.")
    blocks = []
    for number, table in enumerate(tables, 1):
        with located(place := f"{path}, block {number}"):
            blocks.append(_block(place, shared | _checked(table), path.parent))
    return blocks


def _content(path: Path) -> dict[str, Any]:
    """The file's keys, over those of the ready grid that is its `base`."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not TOML ({error}). Save it as UTF-8, with lines such as "
            'learners = ["ce", "psscl"]: text in straight quotes, and / in paths.'
        ) from error
    if (base := content.pop("base", None)) is None:
        return content
    if str(base) not in READY:
        raise InputError(f"{path}: base cannot hold {base!r}. Name a ready grid: {quoted(READY)}.")
    return _content(READY[base]) | content


@contextmanager
def located(place: str) -> Iterator[None]:
    """Start an error's message with the place in the grid file that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def _checked(table: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, given in table.items():
        if name not in KEYS:
            close = difflib.get_close_matches(name.lower(), [*KEYS, "block"], 1)
            hint = f"Did you mean {close[0]}?" if close else f"The keys are {', '.join(KEYS)}."
            raise InputError(f"There is no key named {name!r}. {hint}")
        key = KEYS[name]
        fix = f"Write it as in {name} = {key.example}."
        if name == "base":
            raise InputError("base holds for the whole file. Move it above the first [[block]].")
        if name == "seeds" and type(given) is int:
            raise InputError(f"seeds = {given} could be a count or a seed, so list them. {fix}")
        if isinstance(given, list) and not key.listed:
            raise InputError(
                f"{name} takes one value. {fix} To try several, give each a [[block]]."
            )
        items = given if isinstance(given, list) else [given]
        if name == "epochs" and isinstance(given, dict):
            items = list(given.values())
        if not items and name not in _MAY_BE_EMPTY:
            raise InputError(f"{name} is empty, which leaves no cells. {fix}")
        if bad := [item for item in items if not key.accepts(item)]:
            raise InputError(f"{name} cannot hold {bad[0]!r}. {fix}")
        values[name] = tuple(dict.fromkeys(items)) if key.listed else given
    return values


def _block(place: str, values: Mapping[str, Any], folder: Path) -> Block:
    for name in _REQUIRED:
        if name not in values:
            raise InputError(
                f"{name} is missing. Add a line such as {name} = {KEYS[name].example}."
            )
    scores = chosen_names([*LOGIT_SCORES, *values.get("scores", ())])
    return Block(
        place,
        _tasks(values, folder),
        {spec.strip(): _whole_noise(spec, folder) for spec in values["noise"]},
        tuple(dict.fromkeys(name.strip() for name in values["learners"])),
        tuple(map(float, values["vmr"])),
        values["seeds"],
        values.get("net"),
        values.get("epochs"),
        values.get("preset", ()),
        tuple(scores),
        values.get("batch"),
        values.get("compile", False),
    )


def _tasks(values: Mapping[str, Any], folder: Path) -> tuple[Task, ...]:
    data, near, far = (_sets(key, values.get(key, ()), folder) for key in ("data", "near", "far"))
    ((_, test),) = _sets("test", [values["test"]], folder)
    if both := dict(near).keys() & dict(far).keys():
        raise InputError(
            f"A near set and a far set are both named {quoted(both)}. Name them with NAME=PATH."
        )
    if encoder := values.get("encoder"):
        split_name(encoder)
    label, id = (str(values[key]) if key in values else None for key in ("label", "id"))
    ignore, text = (tuple(map(str, values.get(key, ()))) for key in ("ignore", "text"))
    columns = Columns(label, id, ignore, text)
    dialect = Dialect(*(values.get(part.name) for part in fields(Dialect)))
    options = [values.get(key) for key in ("rows", "test_rows", "real_noise")]
    return tuple(
        Task(*named, test, near, far, columns, dialect, encoder, *options) for named in data
    )


def _sets(key: str, given: Any, folder: Path) -> tuple[tuple[str, str], ...]:
    with located(key):
        named = named_sources([_whole_source(text, folder) for text in given])
    return tuple((name, str(source)) for name, source in named.items())


def _whole_source(text: str, folder: Path, may_be_named: bool = True) -> str:
    """A path, a named set or NAME=either, with every path made absolute from `folder`."""
    path = _whole_path(text, folder)
    if path.exists():
        return str(path)
    if public := set_name(text):
        place = text.partition(":")[2]
        return f"{public}:{_whole_path(place, folder)}" if place else public
    name, _, rest = text.partition("=")
    if may_be_named and name and rest and "/" not in name:
        return f"{name.strip()}={_whole_source(rest.strip(), folder, may_be_named=False)}"
    # So that a grid under version control can name files that lie elsewhere on each machine.
    if (store := os.environ.get("LABELPROOF_DATA")) and (
        stored := _whole_path(text, Path(store).expanduser())
    ).exists():
        return str(stored)
    raise InputError(
        f"There is no file or folder {path}, and {text!r} is not a named set. "
        "Give its path from the grid file's folder, or from the one that LABELPROOF_DATA names."
    )


def _whole_noise(spec: str, folder: Path) -> str:
    kind, _, file = parse_noise(spec)
    return f"matrix:{_whole_path(file, folder)}" if kind == "matrix" else spec


def _whole_path(text: str, folder: Path) -> Path:
    return (folder / Path(text).expanduser()).absolute()
