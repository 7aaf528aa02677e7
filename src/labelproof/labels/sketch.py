"""A few principal components of the encoded rows, which the review stores and answers teach on."""

import numpy as np

from labelproof._util.blocks import row_blocks

_ROWS, _ENTRIES, _WIDTHS = 2000, 2**24, (16, 128)


def sketch(vectors: np.ndarray | None) -> np.ndarray | None:
    """Centred, in float16, with the leading components first."""
    if vectors is None or not vectors.size:
        return None
    width = int(np.clip(_ENTRIES // len(vectors), *_WIDTHS))
    random = np.random.default_rng(0)
    sample = vectors[random.choice(len(vectors), min(len(vectors), _ROWS), replace=False)]
    centre = sample.mean(axis=0)
    sample = sample - centre
    sample /= (scale := float(sample.std()) or 1.0)
    axes = random.standard_normal((vectors.shape[1], width), np.float32)
    for _ in range(3):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    axes /= scale
    blocks = ((vectors[rows] - centre) @ axes for rows in row_blocks(vectors, 1024))
    return np.concatenate([block.clip(-6e4, 6e4).astype(np.float16) for block in blocks])
