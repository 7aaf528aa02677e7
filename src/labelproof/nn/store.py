"""Nets as JSON values and arrays, and back. No code is ever stored."""

from dataclasses import asdict

import torch
from torch import nn

from labelproof._util.errors import InputError
from labelproof._util.files import State
from labelproof.nn.build import build_net
from labelproof.nn.classifier import Classifier, NetConfig, SideBySide, join


def net_state(net: Classifier) -> State:
    """The state of a net from `build_net` or `join`. A joined head may have been rescaled."""
    if isinstance(net.body, SideBySide):
        members = [net_state(member) for member in net.body.members]
        return {"members": members, "head": _arrays(net.head)}
    if net.config is None:
        raise InputError("This net cannot be saved, as it was not made by labelproof's loop.")
    return {"blueprint": asdict(net.config), "weights": _arrays(net)}


def net_from_state(state: State, module: nn.Module | None = None) -> Classifier:
    """The net again, on the CPU in eval mode. The user's own `module` lends only its code."""
    if "members" in state:
        net = join([net_from_state(member, module) for member in state["members"]])
        _load(net.head, state["head"])
        return net
    config = state["blueprint"] | {"shape": tuple(state["blueprint"]["shape"])}
    net = build_net(NetConfig(**config), module=module)
    _load(net, state["weights"])
    return net


def _arrays(module: nn.Module) -> State:
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def _load(module: nn.Module, arrays: State) -> None:
    try:
        module.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})
    except RuntimeError as error:
        raise InputError(
            f"The saved weights do not fit the net ({' '.join(str(error).split())}) "
            "Restore the model's files or, if it has your own module, pass the one it trained with."
        ) from error
