"""METEOR and SPICE, by the jars that pycocoevalcap ships.

Its Python wrappers are bypassed: they wait for ever on a dead process, write into their own
install, and download CoreNLP. Here each jar runs once, from files in a temporary folder.
"""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from rlcap.errors import UserError
from rlcap.scoring.java import CORENLP_JARS

# Java otherwise takes its decimal mark and its encoding from the user's locale.
_LOCALE = ("-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
# SPICE's cache reaches into these by reflection, which Java 16 forbids by default.
_OPENED = ("lang", "math", "util", "util.concurrent", "net", "text", "nio")
# A limit only stops a stuck process, so it lies far above what a slow machine needs.
START_SECONDS = 600.0
SECONDS_PER_CAPTION = 1.0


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
        output = _run_java("METEOR", arguments, folder, len(padded))
    lines = re.findall(r"^(?:\d+\.0 ){22}\d+\.0$", output, re.MULTILINE)
    if len(lines) != len(candidates):
        raise UserError(f"METEOR: Java ended without a score for every image: {_tail(output)}")
    rows = [list(map(float, line.split())) for line in lines]
    for row in rows:
        if row[20:] == [1, *row[:2]]:  # one chunk that matches everything counts as none
            row[20] = 0
    return rows


def spice(
    candidates: Sequence[str], references: Sequence[Sequence[str]], jars: Path
) -> list[float]:
    """Each image's F-score by SPICE 1.0. `jars` is the folder that holds CoreNLP 3.6.0."""
    # The jar's manifest brings its other libraries. CoreNLP goes first, as it does there.
    class_path = [str((jars / name).resolve()) for name in CORENLP_JARS]
    class_path.append(str(files("pycocoevalcap.spice") / "spice-1.0.jar"))
    # SPICE formats its output in JavaScript, and Java 15 dropped the engine that runs it.
    engine = sorted([*jars.glob("nashorn-core*.jar"), *jars.glob("asm-*.jar")])
    class_path += [str(jar.resolve()) for jar in engine]
    items = [
        {"image_id": number, "test": candidate, "refs": list(group)}
        for number, (candidate, group) in enumerate(zip(candidates, references, strict=True))
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "input.json").write_text(json.dumps(items), encoding="utf-8")
        (folder / "cache").mkdir()
        arguments = ["-Xmx8G", "-cp", os.pathsep.join(class_path)]
        version = _java_version(folder)
        if version >= 15 and not engine:
            raise UserError(
                f"SPICE needs a JavaScript engine, which Java {version} lacks; "
                f"use Java 8 to 14, or put the nashorn-core and asm jars in {jars}"
            )
        if version >= 16:
            arguments += [f"--add-opens=java.base/java.{part}=ALL-UNNAMED" for part in _OPENED]
        arguments += ["edu.anu.spice.SpiceScorer", "input.json", "-cache", "cache"]
        arguments += ["-out", "output.json", "-subset", "-silent"]
        output = _run_java("SPICE", arguments, folder, sum(map(len, references)) + len(items))
        try:
            results = json.loads((folder / "output.json").read_bytes())
            scores = {item["image_id"]: float(item["scores"]["All"]["f"]) for item in results}
            return [scores[number] for number in range(len(items))]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            raise UserError(
                f"SPICE: Java ended without a score for every image: {_tail(output)}"
            ) from None


def _java_version(folder: Path) -> int:
    output = _run_java("SPICE", ["-version"], folder, captions=0)
    found = re.search(r'version "(?:1\.)?(\d+)', output)  # Java 8 calls itself 1.8
    if found is None:
        raise UserError(f"SPICE: `java -version` names no version: {_tail(output)}")
    return int(found[1])


def _run_java(metric: str, arguments: Sequence[str], folder: Path, captions: int) -> str:
    """Run Java to its end, and return all that it printed."""
    limit = START_SECONDS + SECONDS_PER_CAPTION * captions
    try:
        process = subprocess.run(
            ["java", *_LOCALE, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"{metric}: Java did not finish in {limit:.0f} seconds") from None
    if process.returncode != 0:
        raise UserError(
            f"{metric}: Java failed with status {process.returncode}: {_tail(process.stdout)}"
        )
    return process.stdout


def _tail(output: str) -> str:
    """The last lines that Java printed, without the frames of a stack trace."""
    lines = [line for line in output.splitlines() if line.strip() and not line.startswith("\t")]
    return " / ".join(lines[-3:]) or "it printed nothing"
