"""SPICE 1.0, by the jar that pycocoevalcap ships.

Its parser and its scorer do the work, called from `score.js`. Its own command is bypassed for the
sake of its cache, an LMDB of Java objects that is unsafe on a network disk and has no ARM build.
"""

import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.resources import files
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from rlcap.errors import UserError
from rlcap.files import value_digest
from rlcap.scoring.jars import corenlp, nashorn, spice_cache
from rlcap.scoring.java import java_version, run_java, tail
from rlcap.scoring.spice.parses import Parses

PARSED_AT_ONCE = 500  # the most that a kill loses
PARSED, SCORED = "parsed ", "scored "  # how the script's own lines begin


def spice(
    candidates: Sequence[str], references: Sequence[Sequence[str]], jars: Path | None
) -> list[float]:
    """Each image's F-score. Captions are tokens joined by spaces; `jars` is the user's CoreNLP."""
    parser = corenlp(jars)
    # The jar's manifest brings its other libraries. CoreNLP goes first, as it does there.
    class_path = [*parser, files("pycocoevalcap.spice") / "spice-1.0.jar"]
    shell = "jdk.nashorn.tools.Shell"
    if java_version("SPICE") >= 15:
        class_path += nashorn(jars)
        shell = "org.openjdk.nashorn.tools.Shell"
    arguments = ["-Xmx8G", "-XX:+UseSerialGC", "-cp", os.pathsep.join(map(str, class_path)), shell]

    truth = list(chain.from_iterable(references))
    parses = Parses(spice_cache(), list(parser.values()), [*truth, *candidates])
    with ExitStack() as turn:
        if not parses.missing.keys().isdisjoint(truth):  # a study's variants all need the same
            turn.enter_context(parses.in_turn(value_digest(truth)))
        return _score(arguments, candidates, references, parses)


def _score(
    arguments: Sequence[str],
    candidates: Sequence[str],
    references: Sequence[Sequence[str]],
    parses: Parses,
) -> list[float]:
    missing = list(parses.missing)
    batches = [missing[n : n + PARSED_AT_ONCE] for n in range(0, len(missing), PARSED_AT_ONCE)]
    work = {"known": list(parses.known.items()), "batches": batches}
    work |= {"candidates": list(candidates), "references": list(references)}
    scores: list[float] = []
    progress = tqdm(
        desc="SPICE: parsing", total=len(missing), unit="caption", disable=len(batches) < 2
    )

    def take(line: str) -> bool:
        if not line.endswith("\n") or not line.startswith((PARSED, SCORED)):
            return False
        found = json.loads(line.partition(" ")[2])
        if line.startswith(SCORED):
            scores.extend(image["scores"]["All"]["f"] for image in found)
        else:
            parses.add(dict(zip(batches.pop(0), found, strict=True)))
            progress.update(len(found))
        return True

    with tempfile.TemporaryDirectory() as name, progress:
        (Path(name) / "work.json").write_text(json.dumps(work), encoding="ascii")
        script = str(files(__name__) / "score.js")
        captions = len(missing) + len(candidates)
        output = run_java("SPICE", [*arguments, script], Path(name), captions, take)
    if len(scores) != len(candidates):
        raise UserError(f"SPICE: Java ended without a score for every image: {tail(output)}")
    return scores
