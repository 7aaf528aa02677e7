"""Train classifiers on labels that are partly wrong, and learn what they can be trusted with.

The names in `__all__` are public. Everything else is private and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

__all__ = [
    "Audit",
    "Check",
    "Comparison",
    "Descent",
    "InputError",
    "InputWarning",
    "Method",
    "Model",
    "RobustClassifier",
    "Run",
    "Study",
    "VmrOptions",
    "audit",
    "check",
    "compare",
    "learners",
    "load",
    "next_rows",
    "study",
    "train",
]

if TYPE_CHECKING:
    from labelproof._util.errors import InputError, InputWarning
    from labelproof.api.audit import audit
    from labelproof.api.check import Check, check
    from labelproof.api.compare import compare
    from labelproof.api.next_rows import next_rows
    from labelproof.api.study import study
    from labelproof.api.train import train
    from labelproof.auditing.compare.comparison import Comparison
    from labelproof.auditing.result import Audit
    from labelproof.experiments.study.result import Study
    from labelproof.model.estimator import RobustClassifier
    from labelproof.model.model import Model
    from labelproof.model.run import Run
    from labelproof.model.store import load
    from labelproof.training.contract import learners
    from labelproof.training.loop.method import Method
    from labelproof.training.loop.optimise import Descent
    from labelproof.training.vmr import VmrOptions
else:
    # Imported on first use, so that `--help` and audits of saved outputs never load PyTorch.
    _HOMES = {
        "Study": "experiments.study.result",
        "audit": "api.audit",
        "Check": "api.check",
        "check": "api.check",
        "compare": "api.compare",
        "next_rows": "api.next_rows",
        "study": "api.study",
        "train": "api.train",
        "Comparison": "auditing.compare.comparison",
        "Audit": "auditing.result",
        "InputError": "_util.errors",
        "InputWarning": "_util.errors",
        "learners": "training.contract",
        "Method": "training.loop.method",
        "Descent": "training.loop.optimise",
        "VmrOptions": "training.vmr",
        "RobustClassifier": "model.estimator",
        "Model": "model.model",
        "Run": "model.run",
        "load": "model.store",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'labelproof' has no attribute {name!r}")
        return getattr(import_module(f"labelproof.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
