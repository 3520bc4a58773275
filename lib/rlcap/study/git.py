"""Run Git in a study."""

import os
import subprocess
from pathlib import Path

from rlcap.errors import UserError


def git(folder: Path, *arguments: str | Path, **environment: str) -> str:
    """What it prints."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=os.environ | environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except FileNotFoundError:
        raise UserError("a study is a Git repository, but there is no `git` on the PATH") from None
    if done.returncode:
        reason = (done.stderr or done.stdout).strip().rpartition("\n")[2]
        raise UserError(f"{folder}: git failed: {reason}")
    return done.stdout
