"""The path that every command takes: guard the user's files, lock, take notes, and commit."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from labelproof._util.errors import InputError, collect_notes
from labelproof._util.files import PathLike, is_our_json, output_folder
from labelproof._util.options import option
from labelproof.io.tables.csv import csv_file

PAGE = "report.html"


@dataclass(frozen=True)
class Product:
    """What a command leaves in its folder. The first of `files` marks such a folder."""

    name: str
    files: tuple[str, ...]


_AUDITED = "audit.json", "audit_rows.npz"
RUN = Product(
    "a run",
    (
        "run.json",
        "labels.csv",
        "annotators.csv",
        "review.npz",
        "answers.sqlite",
        "model.json",
        "model.safetensors",
        *_AUDITED,
        PAGE,
    ),
)
AUDIT = Product("an audit", (*_AUDITED, "scores.csv", PAGE))
COMPARISON = Product("a comparison", ("compare.json", "models.csv", "differences.csv", PAGE))
STUDY = Product("a study", ("study.json", "curves.csv", "manifest.json", PAGE))
BENCHMARK = Product(
    "a benchmark", ("bench.json", "results.csv", "scores.csv", "manifest.json", PAGE)
)
_PRODUCTS = RUN, AUDIT, COMPARISON, STUDY, BENCHMARK


@dataclass(frozen=True)
class Job:
    """What is written to `staging` becomes `out` if the command succeeds. Both may be None."""

    out: Path | None
    staging: Path | None
    notes: list[str]


@contextmanager
def folder_job(
    out: PathLike | None, product: Product, inputs: Iterable[object] = ()
) -> Iterator[Job]:
    """For a command that fills a folder. `inputs` are its sources, in any form."""
    folder = None if out is None else Path(out).expanduser()
    if folder is not None:
        _keep_inputs(inputs, [folder / name for name in product.files])
        held = _product_in(folder)
        if held not in (None, product) and (held is RUN or product is COMPARISON):
            raise InputError(
                f"{out} holds {held.name}, whose report would be replaced. Choose another "
                f"{option('out')}."
            )
    with _job(folder, output_folder) as job:
        if folder is not None:
            _keep_others_files(folder, product)
        yield job


@contextmanager
def file_job(
    out: PathLike | None,
    inputs: Iterable[object] = (),
    opener: Callable[[Path], AbstractContextManager[Path]] = csv_file,
) -> Iterator[Job]:
    """For a command that writes one file."""
    path = None if out is None else Path(out).expanduser()
    if path is not None:
        _keep_inputs(inputs, [path])
        if (held := _product_in(path.parent)) and _is_one_of(path, held.files):
            raise InputError(
                f"{out} is part of {held.name}, and would be lost. Choose another {option('out')}."
            )
    with _job(path, opener) as job:
        yield job


@contextmanager
def _job(out: Path | None, opener: Callable[[Path], AbstractContextManager[Path]]) -> Iterator[Job]:
    with nullcontext() if out is None else opener(out) as staging, collect_notes() as notes:
        yield Job(out, staging, notes)


def _product_in(folder: Path) -> Product | None:
    if (folder / "model.json").exists():
        return RUN
    return next((one for one in _PRODUCTS if (folder / one.files[0]).exists()), None)


def _keep_others_files(folder: Path, product: Product) -> None:
    """Our JSON files start with their format. The other files are ours if they lie beside one."""
    names = {name for one in _PRODUCTS for name in one.files if name.endswith(".json")}
    ours = {name for name in names if is_our_json(folder / name)}
    for name in product.files:
        foreign = name not in ours if name in names else not ours and name != "answers.sqlite"
        if foreign and (folder / name).exists():
            raise InputError(
                f"{folder / name} is not labelproof's, and would be replaced. Move it, or choose "
                f"another {option('out')}."
            )


def _is_one_of(path: Path, names: Iterable[str]) -> bool:
    return any(_same(path, path.with_name(name)) for name in names)


def _keep_inputs(inputs: Iterable[object], targets: list[Path]) -> None:
    for source in _paths(inputs):
        if any(_same(source, target) for target in targets):
            raise InputError(
                f"The results would replace the input {source}, which would be lost. Choose "
                f"another {option('out')}."
            )


def _paths(sources: Iterable[object]) -> Iterator[str]:
    for source in sources:
        if isinstance(source, str | os.PathLike):
            text = os.fspath(source)
            yield from {text, text.partition("=")[2]}  # a set may be given as NAME=PATH
        elif isinstance(source, Mapping):
            yield from _paths(source.values())
        elif isinstance(source, list | tuple) and len(source) < 100:  # a longer one holds rows
            yield from _paths(source)


def _same(one: PathLike, other: Path) -> bool:
    """Also through a link, or in another case on a disk that ignores case."""
    try:
        return other.samefile(Path(one).expanduser())
    except (OSError, ValueError, RuntimeError):  # it is no path at all, as a row of text is not
        return False
