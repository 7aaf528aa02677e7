"""A row's image as bytes for the browser. It is always drawn anew, and never a file as it lies."""

import io

from PIL import Image

from labelproof._util.errors import InputError
from labelproof.io.dataset import Dataset
from labelproof.io.images.decode import UnreadableError, decode
from labelproof.io.images.files import ImageFiles, as_rgb

SIDES = {"small": 320, "large": 1400}
_LOSSLESS_PIXELS = 256 * 256


def picture(data: Dataset, position: int, side: int) -> tuple[bytes, str]:
    """The image as the model saw it, no larger than `side`, and its media type."""
    x = data.x
    try:
        pixels = (
            decode(x.paths[position], side) if isinstance(x, ImageFiles) else as_rgb(x[position])
        )
    except UnreadableError as error:
        raise InputError(f"The image of row {data.rows[position]} {error}.") from error
    image = Image.fromarray(pixels)
    image.thumbnail((side, side))
    kind, content = (
        "png" if image.width * image.height <= _LOSSLESS_PIXELS else "jpeg",
        io.BytesIO(),
    )
    image.save(content, kind, quality=90, compress_level=1)
    return content.getvalue(), f"image/{kind}"
