"""The figures. Each function returns a Matplotlib figure, and writes nothing."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

PICTURE_SIZE = 400  # pixels along the longer side of a photo in a figure
BLUE, ORANGE, GRAY = "#2563a8", "#d9730d", "#9aa3ad"
# Matplotlib's own font, then common ones for the scripts that it lacks.
FONTS = (
    *("DejaVu Sans", "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)


@contextmanager
def plain_text() -> Iterator[None]:
    """Captions are users' text: a dollar sign in one starts no formula."""
    installed = set(fontManager.get_font_names())
    fonts = [font for font in FONTS if font in installed]
    settings: Any = {"text.parse_math": False, "text.usetex": False, "font.family": fonts}
    with matplotlib.rc_context(settings):
        yield


def as_png(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=100)
    return png.getvalue()
