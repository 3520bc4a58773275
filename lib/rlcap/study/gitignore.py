"""Keep the user's own files out of Git.

`dvc exp run` commits each dependency inside the study that Git does not ignore. `dvc exp apply`
would then revert it, and `dvc exp push` upload it.
"""

import os
import re
from pathlib import Path

from rlcap.files import read_text

HEADING = "# An input that params.yaml names. Experiments must not commit it."


def keep_out_of_git(*inputs: str | Path | None, study: Path = Path()) -> None:
    """Have Git ignore those of these paths that lie inside the study."""
    paths = [study / Path(path).expanduser() for path in inputs if path is not None]
    top = study.resolve()
    # DVC goes by a path as it is written, and Git by where it leads.
    spellings = {each for path in paths for each in (Path(os.path.abspath(path)), path.resolve())}  # noqa: PTH100
    patterns = sorted(_pattern(path.relative_to(top)) for path in spellings if top in path.parents)
    # The first goes with a clone. The second stays when an older commit is checked out.
    for file in (study / ".gitignore", study / ".git/info/exclude"):
        if patterns and file.parent.is_dir():
            lines = read_text(file).splitlines() if file.exists() else []
            with file.open("a", encoding="utf-8") as rules:
                rules.writelines(f"\n{HEADING}\n{line}\n" for line in patterns if line not in lines)


def _pattern(path: Path) -> str:
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path.as_posix())
