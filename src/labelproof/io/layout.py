"""What an encoder's output means, for the nets and the augmentation that receive it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Layout:
    """Images are uint8 (n, height, width, channels). The others are scaled float32 (n, d).

    For a table, `source[j]` numbers the original column that dimension j came from, and
    `numeric[j]` says whether it is a standardised number, not an indicator or part of a text.
    """

    kind: Literal["images", "embeddings", "table"]
    source: np.ndarray | None = None
    numeric: np.ndarray | None = None
