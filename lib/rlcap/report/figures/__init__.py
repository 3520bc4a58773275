"""The figures. Each function returns a Matplotlib figure, and writes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib

BLUE, ORANGE, GRAY = "#2563a8", "#d9730d", "#9aa3ad"


@contextmanager
def plain_text() -> Iterator[None]:
    """Captions are users' text: a dollar sign in one starts no formula."""
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        yield
