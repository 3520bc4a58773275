"""The operating systems on which a study runs."""

import sys

from rlcap.errors import UserError


def refuse_windows() -> None:
    """Stages are started, stopped and measured by Unix's signals and process groups."""
    if sys.platform == "win32":
        raise UserError(
            "a study does not run on Windows itself, but on Linux and macOS; "
            "run `wsl --install`, and install rlcap in WSL"
        )
