"""A saved MLP in NumPy, so that predicting for tables and embeddings needs no PyTorch."""

from dataclasses import dataclass

import numpy as np

from labelproof._util.files import State


@dataclass(frozen=True, eq=False)
class FrozenMlp:
    """One MLP or several side by side. `saved` is their `net_state`."""

    saved: State

    @classmethod
    def from_state(cls, state: State) -> "FrozenMlp | None":
        """None for any net but our MLP on vectors."""
        configs = [member.get("blueprint") for member in state.get("members", [state])]
        ours = all(one and one["name"] == "mlp" and len(one["shape"]) == 1 for one in configs)
        return cls(state) if ours else None

    @property
    def head(self) -> tuple[np.ndarray, np.ndarray]:
        head = self.saved.get("head") or _part(self.saved["weights"], "head")
        return head["weight"], head["bias"]

    def __call__(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Logits (n, K) and features (n, d), in the precision of `x`."""
        (weight, bias), members = self.head, self.saved.get("members", [self.saved])
        blocks = np.array_split(x, 1 + len(x) // 1024)  # which stay in the CPU's cache
        features = np.block([[_features(block, one) for one in members] for block in blocks])
        return features @ weight.T + bias, features


def _features(h: np.ndarray, net: State) -> np.ndarray:
    """The forward pass of the backbone `mlp`, and of its neck when that reads no label."""
    body, neck = _part(net["weights"], "body"), net["blueprint"]["neck"]
    mlp = _part(body, "encoder") if neck else body
    for at in range(1, 1 + 3 * sum(name.endswith("running_var") for name in mlp), 3):
        h = _batch_norm(h @ mlp[f"{at}.weight"].T, _part(mlp, str(at + 1)))
        np.maximum(h, 0, out=h)
    if neck:
        of_features, of_label = np.hsplit(body["hidden.0.weight"], 2)
        h = (h @ body["from_features.weight"].T + body["from_features.bias"]) @ of_features.T
        h = np.maximum(h + body["hidden.0.bias"] + of_label @ body["from_label.bias"], 0)
        h = _batch_norm(h, _part(body, "hidden.2"))
    return h


def _batch_norm(h: np.ndarray, layer: State) -> np.ndarray:
    """In place."""
    h *= (scale := layer["weight"] / np.sqrt(layer["running_var"] + 1e-5))
    h += layer["bias"] - layer["running_mean"] * scale
    return h


def _part(arrays: State, module: str) -> State:
    prefix = f"{module}."
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
