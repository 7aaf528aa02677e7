"""What pretrained models share: their precision, which is chosen once and saved with a model."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import torch

from labelproof._util.errors import InputError, needs_extra
from labelproof._util.state import State
from labelproof.features.eight_bit import EightBit, Tracing, Unsuited
from labelproof.features.hub import Checkpoint, native_precision

INT8 = "int8"
PRECISIONS = INT8, "bfloat16", "float32"

T = TypeVar("T")

# Loading changes settings of the whole process for a while, and should happen only once.
_LOADING = threading.RLock()


class loaded_once(cached_property[T]):
    """A `cached_property` that only one thread computes."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        with _LOADING:
            return super().__get__(instance, owner)


def split_precision(name: str) -> tuple[str, str | None]:
    """From NAME or NAME:PRECISION."""
    model, _, precision = name.rpartition(":")
    return (model, precision) if model and precision in PRECISIONS else (name, None)


@dataclass(frozen=True)
class Pretrained:
    """A subclass says how to trace its model, and what else its vectors depend on."""

    checkpoint: Checkpoint
    precision: str = field(default="float32", kw_only=True)

    def _tracing(self) -> Tracing:
        """In float32, on the CPU."""
        raise NotImplementedError

    @property
    def _setting(self) -> object:
        raise NotImplementedError

    @property
    def _key(self) -> str:
        return f"{self.checkpoint.cache_key} {self._setting} torch.{self.precision}"

    def _in(self, precision: str | None, device: torch.device) -> Self:
        """In this precision, or else the fastest that suits the model and the device."""
        if precision is None and device.type == "cpu":
            small = replace(self, precision=INT8)
            with suppress(ImportError, Unsuited), _LOADING:
                vars(small)["_eight_bit"] = EightBit.of(small._key, self._tracing, chosen=False)
                return small
        return replace(self, precision=precision or native_precision(device))

    @loaded_once
    def _eight_bit(self) -> EightBit:
        name = self.checkpoint.location
        try:
            with needs_extra("pretrained", f"In 8 bits, the encoder {name}"):
                return EightBit.of(self._key, self._tracing, chosen=True)
        except Unsuited as error:
            raise InputError(
                f"The encoder {name} cannot be converted to 8 bits here ({error}). Install the "
                f"versions of torch and onnx that trained the model, or train with {name}:float32."
            ) from error


def saved_precision(state: State, device: torch.device) -> str:
    """A model that records none has always used the device's own."""
    return state.get("precision") or native_precision(device)
