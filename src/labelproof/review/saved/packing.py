"""Large arrays made small, and written a block at a time so that none is held twice."""

import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labelproof._util.blocks import row_blocks

_DROPPED_BITS = 14


@dataclass(frozen=True, eq=False)
class Packed:
    """`values` (n, d), each block of whose rows goes through `pack` as it is written."""

    values: np.ndarray
    pack: Callable[[np.ndarray], np.ndarray]


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray | Packed]) -> None:
    """An ordinary .npz file."""
    npy = np.lib.format
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                if isinstance(array, np.ndarray):
                    npy.write_array(file, array, allow_pickle=False)
                    continue
                first = array.pack(array.values[:1])
                shape = len(array.values), first.shape[1]
                header = {"descr": first.dtype.str, "fortran_order": False, "shape": shape}
                npy.write_array_header_1_0(file, header)
                for block in row_blocks(array.values, 1024):
                    file.write(array.pack(array.values[block]).tobytes())


def pack_probabilities(probs: np.ndarray) -> np.ndarray:
    """A float32 below 2 starts with two zero bits. The next 16 keep even 1e-30 to within 0.1%."""
    bits = np.abs(probs, dtype=np.float32).view(np.uint32) + np.uint32(1 << _DROPPED_BITS - 1)
    return (bits >> np.uint32(_DROPPED_BITS)).astype(np.uint16)


def unpack_probabilities(packed: np.ndarray) -> np.ndarray:
    probs = np.left_shift(packed, _DROPPED_BITS, dtype=np.uint32).view(np.float32)
    probs /= probs.sum(axis=1, keepdims=True)
    return probs


def pack_texts(texts: Iterable[object]) -> np.ndarray:
    """UTF-8, with 0xFF after each text: a byte that UTF-8 never uses."""
    cells = (text if isinstance(text, str) else "" for text in texts)
    ended = (cell.encode(errors="backslashreplace") + b"\xff" for cell in cells)
    return np.frombuffer(b"".join(ended), np.uint8)


def unpack_texts(packed: np.ndarray) -> np.ndarray:
    return np.array([text.decode() for text in packed.tobytes().split(b"\xff")[:-1]], object)
