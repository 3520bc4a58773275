"""SPICE 1.0, by the jar that pycocoevalcap ships.

Its parser and its scorer do the work, called from `score.js`. Its own command is bypassed because
of its cache, an LMDB of Java objects that is unsafe on a network disk and has no ARM build.
"""

import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.resources import files
from itertools import chain
from pathlib import Path

from rlcap.errors import UserError
from rlcap.files import value_digest
from rlcap.metrics.base import Captions, Score
from rlcap.metrics.spice.jars import corenlp, nashorn, require_jars, spice_cache
from rlcap.metrics.spice.parses import ParseCache
from rlcap.progress import Progress
from rlcap.runtime.java import java_version, require_java, run_java, tail

ABOUT = "SPICE matches the objects, attributes and relations that the captions name."
SCORES = {"spice": Score("SPICE", ABOUT)}
ENGLISH = SLOW = True
PARSE_BATCH_SIZE = 500  # the most that a kill loses
PARSED, SCORED = "parsed ", "scored "  # how the script's own lines begin


def check(spice_jars: Path | None) -> None:
    require_java("spice")
    require_jars(spice_jars, with_nashorn=_java_lacks_nashorn())


def _java_lacks_nashorn() -> bool:
    return java_version("SPICE") >= 15


def measure(captions: Captions) -> list[float]:
    return spice(captions.tokens, captions.references, captions.spice_jars)


def spice(
    candidates: Sequence[str], references: Sequence[Sequence[str]], jars: Path | None
) -> list[float]:
    """Each image's F-score. Captions are tokens joined by spaces; `jars` is the user's CoreNLP."""
    parser = corenlp(jars)
    # The jar's manifest brings its other libraries. CoreNLP goes first, as it does there.
    class_path = [*parser, files("pycocoevalcap.spice") / "spice-1.0.jar"]
    shell = "jdk.nashorn.tools.Shell"
    if _java_lacks_nashorn():
        class_path += nashorn(jars)
        shell = "org.openjdk.nashorn.tools.Shell"
    arguments = ["-Xmx8G", "-XX:+UseSerialGC", "-cp", os.pathsep.join(map(str, class_path)), shell]

    all_references = list(chain.from_iterable(references))
    parses = ParseCache(spice_cache(), list(parser.values()), [*all_references, *candidates])
    with ExitStack() as turn:
        # A study's variants all need the same references, so only one process parses them.
        if not parses.missing.keys().isdisjoint(all_references):
            turn.enter_context(parses.in_turn(value_digest(all_references)))
        return _score(arguments, candidates, references, parses)


def _score(
    arguments: Sequence[str],
    candidates: Sequence[str],
    references: Sequence[Sequence[str]],
    parses: ParseCache,
) -> list[float]:
    missing = list(parses.missing)
    batches = [missing[n : n + PARSE_BATCH_SIZE] for n in range(0, len(missing), PARSE_BATCH_SIZE)]
    work = {"known": list(parses.known.items()), "batches": batches}
    work |= {"candidates": list(candidates), "references": list(references)}
    scores: list[float] = []
    progress = Progress(
        desc="SPICE: parsing", total=len(missing), unit="caption", disable=len(batches) < 2
    )

    def consume(line: str) -> bool:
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
        output = run_java("SPICE", [*arguments, script], Path(name), captions, consume)
    if len(scores) != len(candidates):
        raise UserError(f"SPICE: Java ended without a score for every image: {tail(output)}")
    return scores
