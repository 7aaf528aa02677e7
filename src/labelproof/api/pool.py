"""What `study` and `next` share: any data as the vectors that a linear model is fitted to."""

import numpy as np

from labelproof._util.errors import warn
from labelproof._util.options import option
from labelproof.features.fit import fit_encoder
from labelproof.features.scaling import VectorEncoder
from labelproof.io.dataset import Dataset

_THUMBNAILS = "pixels@16"


def as_vectors(data: Dataset, encoder: str | None, device: str) -> np.ndarray:
    """Scaled float32 (n, d). No label is used."""
    return encoded(data, encoder, device)[0]


def encoded(data: Dataset, encoder: str | None, device: str) -> tuple[np.ndarray, bool]:
    """The vectors, and whether they are a table's measurements."""
    if data.kind == "images" and encoder is None:
        warn(
            f"{data.name}: the images are compared as 16-pixel thumbnails, which hides most of "
            f"what they show. Pass {option('encoder', 'dinov2-small')} for much better picks."
        )
        encoder = _THUMBNAILS
    fitted = fit_encoder(data, encoder, device=device)
    if (x := fitted(data)).ndim == 2:
        return x, fitted.layout.kind == "table"
    pixels = x.reshape(len(x), -1)
    return VectorEncoder.fit(pixels, embeddings=True).scale(pixels), False
