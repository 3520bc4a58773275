"""Keep libraries from logging what is odd in a file. It gives a picture, or one refusal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_IS_QUIET = ContextVar("is_quiet", default=False)


@contextmanager
def quietly() -> Iterator[None]:
    """For this thread alone. The filter stays, since others may be logging through it."""
    for name in ("tifffile", "imagecodecs", "PIL.TiffImagePlugin"):
        logging.getLogger(name).addFilter(_passes)
    token = _IS_QUIET.set(True)
    try:
        yield
    finally:
        _IS_QUIET.reset(token)


def _passes(_: logging.LogRecord) -> bool:
    return not _IS_QUIET.get()
