"""Faults that the user can mend, and how a command reports them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Bad input or a failed run. The message names the file, the place and the cause."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


@contextmanager
def clean_exit() -> Iterator[None]:
    """End a command with one line and a non-zero status, not a traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
