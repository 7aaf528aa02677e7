"""What a trial's key leaves out, and its figures still depend on: the code, and the precision."""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import torch
from torch.nn.modules.module import register_module_forward_hook

from labelproof.nn.device import has_bfloat16
from labelproof.training.contract import learners

_ROOT = Path(__file__).parents[2]
_LEARNERS, _AUTO = _ROOT / "training/learners", _ROOT / "training/auto"


@cache
def source_hash(learner: str) -> str:
    """A hash of the source that trains this learner. Another learner's files do not count."""
    common = (path for one in ("labels", "training", "nn") for path in (_ROOT / one).rglob("*.py"))
    paths = {path for path in common if path.parent not in (_LEARNERS, _AUTO)}
    paths |= set(_AUTO.glob("*.py")) if learner == "auto" else set()
    for part in getattr(learners[learner], "__mro__", [learners[learner]]):
        if getattr(part, "__module__", "") not in sys.stdlib_module_names:
            with suppress(OSError, TypeError):  # It has no source, as in a notebook.
                paths.add(Path(inspect.getfile(part)))
    # In the order of their content, which is the same wherever the packages are installed.
    sources = sorted(path.read_bytes().replace(b"\r\n", b"\n") for path in paths if path.is_file())
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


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
