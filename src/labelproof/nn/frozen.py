"""A saved MLP in NumPy, so that predicting for tables and embeddings needs no PyTorch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labelproof._util.state import State

_BATCH_NORM_EPS = 1e-5
_ROWS_AT_ONCE = 2048


class _Layer(NamedTuple):
    """`x @ weight + bias`, and then a ReLU if `rectified`."""

    weight: np.ndarray
    bias: np.ndarray
    rectified: bool = False


@dataclass(frozen=True, eq=False)
class FrozenMlp:
    """One MLP or several side by side, and their head. `saved` is the net's state."""

    members: list[list[_Layer]]
    weight: np.ndarray
    bias: np.ndarray
    saved: State

    @classmethod
    def from_state(cls, state: State) -> "FrozenMlp | None":
        """From `net_state`. None for any other net."""
        members = state.get("members", [state])
        blueprints = [member.get("blueprint") for member in members]
        if not all(one and one["name"] == "mlp" and len(one["shape"]) == 1 for one in blueprints):
            return None
        head = state["head"] if "members" in state else _part(state["weights"], "head")
        return cls([_layers(member) for member in members], head["weight"], head["bias"], state)

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Logits (n, K) and features (n, d), in float32."""
        features = np.empty((len(x), self.weight.shape[1]), np.float32)
        for start in range(0, len(x), _ROWS_AT_ONCE):
            block = x[start : start + _ROWS_AT_ONCE].astype(np.float32, copy=False)
            parts = [_through(layers, block) for layers in self.members]
            np.concatenate(parts, axis=1, out=features[start : start + len(block)])
        return features @ self.weight.T + self.bias, features


def _through(layers: list[_Layer], h: np.ndarray) -> np.ndarray:
    for weight, bias, rectified in layers:
        h = h @ weight
        h += bias
        if rectified:
            np.maximum(h, 0, out=h)
    return h


def _layers(state: State) -> list[_Layer]:
    """The layers of `bodies.mlp`, and those of `bodies.neck` when it reads no label."""
    body, neck = _part(state["weights"], "body"), state["blueprint"]["neck"]
    plain, layers = _part(body, "encoder") if neck else body, []
    for at in range(1, 1 + 3 * sum(name.endswith("running_var") for name in plain), 3):
        scale, shift = _batch_norm(_part(plain, str(at + 1)))
        layers.append(_Layer(plain[f"{at}.weight"].T * scale, shift, rectified=True))
    if neck:
        of_features, of_label = np.hsplit(body["hidden.0.weight"], 2)
        bias = body["hidden.0.bias"] + of_label @ body["from_label.bias"]
        scale, shift = _batch_norm(_part(body, "hidden.2"))
        layers += [
            _Layer(body["from_features.weight"].T, body["from_features.bias"]),
            _Layer(of_features.T, bias, rectified=True),
            _Layer(np.diag(scale), shift),
        ]
    return layers


def _batch_norm(arrays: State) -> tuple[np.ndarray, np.ndarray]:
    scale = arrays["weight"] / np.sqrt(arrays["running_var"] + _BATCH_NORM_EPS)
    return scale, arrays["bias"] - arrays["running_mean"] * scale


def _part(arrays: State, module: str) -> State:
    prefix = f"{module}."
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
