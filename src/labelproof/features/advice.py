"""One line for a user who named no encoder, where a pretrained one would do much better."""

from importlib.util import find_spec

from labelproof._util.errors import warn
from labelproof._util.options import option
from labelproof.features.pixels import PixelEncoder
from labelproof.io.dataset import Dataset

_SMALLEST_PHOTO = 32


def advise_on_images(data: Dataset, pixels: PixelEncoder) -> None:
    """Tiny or grey arrays are seldom photographs."""
    if pixels.channels == 3 and min(pixels.height, pixels.width) >= _SMALLEST_PHOTO:
        shrunk = min(data.x[0].shape[:2]) > pixels.height
        how = f"shrunk to {pixels.height} pixels a side and " * shrunk
        warn(
            f"{data.name}: the images are {how}learnt from scratch. For photographs, "
            f"{option('encoder', 'dinov2-small')} is far more accurate. {_cost()}"
        )


def advise_on_text(data: Dataset) -> None:
    warn(
        f"{data.name}: the text is read as counts of its words. For English sentences, "
        f"{option('encoder', 'all-MiniLM-L6-v2')} is usually more accurate. {_cost()}"
    )


def _cost() -> str:
    needs = "" if find_spec("transformers") else 'needs pip install ".[pretrained]", and '
    return f"It {needs}downloads 90 MB once."
