"""Independent random streams from one seed."""

from zlib import crc32

import numpy as np


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """Random numbers for one purpose, unaffected by how many are drawn for any other."""
    return np.random.default_rng([seed, crc32(repr(purpose).encode())])
