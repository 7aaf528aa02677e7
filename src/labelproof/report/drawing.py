"""One look for every figure, and its way into a page."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from labelproof.report.page import data_uri

# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#222222"
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK = PALETTE
GREY = "#8a8f98"

_STYLE = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "font.size": 10,
    "legend.frameon": False,
    # Class names are the user's text, never formulas, and the browser has fonts for all of it.
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "labelproof",
}


@contextmanager
def new_figure(width: float = 6.4, height: float = 3.4) -> Iterator[Figure]:
    """A figure of this size in inches. Draw it, and call `figure_uri`, inside the block."""
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        yield Figure(figsize=(width, height), layout="constrained")


def figure_uri(figure: Figure) -> str:
    """The figure as an image's `src`. Draw large scatters with `rasterized=True`."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text
        figure.savefig(buffer, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return data_uri(buffer.getvalue(), "image/svg+xml")
