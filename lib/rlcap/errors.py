"""Faults that the user can mend, and how a command reports them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(Exception):
    """Bad input or a failed run. The message names the file, the place and the cause."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """For the Python API, whose callers catch `UserError` alone."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{error.filename or path}: {error.strerror or error}") from None


@contextmanager
def clean_exit() -> Iterator[None]:
    """End a command with one line and a non-zero status, not a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
