"""A model as model.json and model.safetensors. Nothing is pickled."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from labelproof._util.errors import InputError, lacks_torch
from labelproof._util.files import PathLike, finish_writing, read_json, write_json
from labelproof.auditing.decisions.novelty import Novelty
from labelproof.auditing.decisions.thresholds import Thresholds
from labelproof.features.fit import load_encoder
from labelproof.io.schema import Schema
from labelproof.model.model import Model
from labelproof.model.predictor import Predictor
from labelproof.model.soundness import faults

if TYPE_CHECKING:
    from torch import nn

DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"
_SEAL = "description_sha256"  # among the weights, so that each file vouches for the other


def save(model: Model, folder: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    parts = {
        "schema": model.schema.state(),
        "encoder": model.encoder.state(),
        "predictor": model.predictor.state(),
        "novelty": model.novelty.state(),
    }
    parts = _without_arrays(parts, "", arrays)
    description = {
        "classes": list(model.classes),
        "thresholds": model.thresholds.state(),
        "training": model.record,
    }
    weights = safetensors.numpy.save(arrays | {_SEAL: _seal(description | parts)})
    (folder / WEIGHTS).write_bytes(weights)
    description["weights_sha256"] = hashlib.sha256(weights).hexdigest()
    write_json(folder / DESCRIPTION, description | parts)


def load(run: PathLike, *, device: str = "auto", module: "nn.Module | None" = None) -> Model:
    """The model that `train` wrote to the folder `run`.

    Code is never saved: for a model that trained your own `module`, pass an instance of it.
    """
    folder = Path(run).expanduser()
    if folder.name in (DESCRIPTION, WEIGHTS):
        folder = folder.parent
    finish_writing(folder)
    description = read_json(folder / DESCRIPTION)
    try:
        if device not in ("auto", "cpu"):
            from labelproof.nn.device import pick_device

            pick_device(device)
        arrays = _read_weights(folder, description["weights_sha256"])
        if _SEAL in arrays and not np.array_equal(arrays[_SEAL], _seal(description)):
            raise _damaged(folder, "it was changed after training")
        state = _with_arrays(description, arrays)
        model = Model(
            tuple(state["classes"]),
            Schema.from_state(state["schema"]),
            load_encoder(state["encoder"], device),
            Predictor.from_state(state["predictor"], module),
            Novelty.from_state(state["novelty"]),
            Thresholds.from_state(state["thresholds"]),
            state["training"],
            device,
        )
        if _SEAL not in arrays and (fault := next(faults(model, state), None)):
            raise _damaged(folder, fault)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, SafetensorError) as error:
        raise _damaged(folder, repr(error)) from error
    except ModuleNotFoundError as error:
        if not lacks_torch(error):
            raise
        raise InputError(
            f"The model in {folder} needs PyTorch, which is not installed. Run: pip install torch. "
            "Only MLPs and trees on tables or vectors predict without it, on the CPU."
        ) from error
    return model


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder / DESCRIPTION} is damaged ({cause}). Restore it, or train again.")


def _seal(description: dict[str, Any]) -> np.ndarray:
    """A checksum of the content, which other line ends or indents leave as it is."""

    def movable(part: dict[str, Any]) -> dict[str, Any]:
        """An encoder's folder may be named anew, since its files have a checksum of their own."""
        return part | {"location": None} if part.get("local") is True else part

    content = {k: v for k, v in description.items() if k not in ("format", "weights_sha256")}
    text = json.dumps(json.loads(json.dumps(content), object_hook=movable), sort_keys=True)
    return np.frombuffer(hashlib.sha256(text.encode()).digest(), np.uint8)


def _read_weights(folder: Path, sha256: str) -> dict[str, np.ndarray]:
    path = folder / WEIGHTS
    if not path.is_file():
        raise InputError(f"{path} is missing. Copy it along with {DESCRIPTION}.")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(
            f"{path} is damaged, or comes from another run than {DESCRIPTION}. "
            "Restore both from one run, or train again."
        )
    return safetensors.numpy.load(content)


def _without_arrays(state: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """Move each array to `arrays`, and leave its name in its place."""
    if isinstance(state, np.ndarray):
        arrays[path] = np.require(state, requirements="C")
        return {"$array": path}
    if isinstance(state, dict):
        return {key: _without_arrays(one, f"{path}/{key}", arrays) for key, one in state.items()}
    if isinstance(state, list | tuple):
        return [_without_arrays(one, f"{path}/{at}", arrays) for at, one in enumerate(state)]
    return state


def _with_arrays(state: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(state, list):
        return [_with_arrays(one, arrays) for one in state]
    if not isinstance(state, dict):
        return state
    if state.keys() == {"$array"}:
        return arrays[state["$array"]]
    return {key: _with_arrays(one, arrays) for key, one in state.items()}
