"""METEOR, by the jar that pycocoevalcap ships.

Its Python wrapper is bypassed, since that waits for ever on a dead process.
"""

import re
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from rlcap.errors import UserError
from rlcap.scoring.java import run_java, tail


def meteor(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> list[list[float]]:
    """METEOR 1.5's statistics of each image. Captions are tokens joined by spaces."""
    jar = files("pycocoevalcap.meteor") / "meteor-1.5.jar"
    # The jar's file mode wants as many references for every image. It keeps the best match, so
    # repeating a reference changes nothing.
    most = max(map(len, references))
    padded = [group[min(nth, len(group) - 1)] for group in references for nth in range(most)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, lines in (("candidates", candidates), ("references", padded)):
            (folder / file).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        arguments = ["-Xmx2G", "-jar", str(jar), "candidates", "references"]
        arguments += ["-r", str(most), "-l", "en", "-norm", "-ssOut"]
        output = run_java("METEOR", arguments, folder, len(padded))
    lines = re.findall(r"^(?:\d+\.0 ){22}\d+\.0$", output, re.MULTILINE)
    if len(lines) != len(candidates):
        raise UserError(f"METEOR: Java ended without a score for every image: {tail(output)}")
    rows = [list(map(float, line.split())) for line in lines]
    for row in rows:
        if row[20:] == [1, *row[:2]]:  # one chunk that matches everything counts as none
            row[20] = 0
    return rows
