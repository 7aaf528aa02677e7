"""What a cell's key leaves out, and its figures still depend on: the code, and the precision."""

import hashlib
import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import torch
from torch.nn.modules.module import register_module_forward_hook

from labelproof.nn.device import has_bfloat16
from labelproof.training.contract import learners

_ROOT = Path(__file__).parents[2]
_TRAINING = "labels", "training", "nn"
_LEARNERS, _AUTO = _ROOT / "training/learners", _ROOT / "training/auto"


@cache
def code_of(learner: str) -> str:
    """A hash of the source that trains this learner. Another learner's files do not count."""
    maker = learners.find(learner)
    sha = hashlib.sha256(_common_code())
    for part in getattr(maker, "__mro__", [maker]):
        if getattr(part, "__module__", "") not in ("abc", "builtins", "typing"):
            with suppress(OSError, TypeError):  # It has no source, as in a notebook.
                sha.update(_own_code(Path(inspect.getfile(part))))
    return sha.hexdigest()[:12]


@cache
def _common_code() -> bytes:
    paths = [path for package in _TRAINING for path in (_ROOT / package).rglob("*.py")]
    common = [path for path in paths if path.parent not in (_LEARNERS, _AUTO)]
    return hashlib.sha256(_source(common)).digest()


def _own_code(path: Path) -> bytes:
    return _source([path, *_AUTO.glob("*.py")] if path == _LEARNERS / "auto.py" else [path])


def _source(paths: list[Path]) -> bytes:
    ordered = sorted(paths, key=Path.as_posix)
    return b"".join(path.read_bytes() for path in ordered).replace(b"\r\n", b"\n")


@contextmanager
def watching_for_bfloat16(device: torch.device, compiled: bool = False) -> Iterator[list[bool]]:
    """The list fills if any layer computes in bfloat16. Watching works for anyone's learner.

    A hook would break a `compiled` image net into pieces. Such a net uses bfloat16 if it can.
    """
    seen: list[bool] = []

    def look(_layer: object, _inputs: object, output: object) -> None:
        if getattr(output, "dtype", None) is torch.bfloat16:
            seen.append(True)
            hook.remove()

    if not has_bfloat16(device):
        yield seen
    elif compiled:
        yield [True]
    else:
        with register_module_forward_hook(look) as hook:
            yield seen
