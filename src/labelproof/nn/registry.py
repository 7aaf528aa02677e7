"""The named nets."""

from collections.abc import Callable

from torch import nn

from labelproof._util.registry import Registry

nets: Registry[Callable[..., nn.Module]] = Registry(
    "net", home="labelproof.nn.backbones", group="labelproof.nets"
)
"""Each takes one stored row's shape, and returns a module from a batch to features (n, d)."""
