import json
import math
import os
import shutil
import sys
import zipfile
from importlib.resources import files
from pathlib import Path

import pytest
from pycocoevalcap.meteor.meteor import Meteor

from rlcap.errors import UserError
from rlcap.scoring import java_scorers
from rlcap.scoring.java import CORENLP_JARS, require_java
from rlcap.scoring.scorers import score

needs_java = pytest.mark.skipif(shutil.which("java") is None, reason="needs Java")

PURE = ["bleu", "rouge_l", "cider"]
CANDIDATES = {"a": "an otter eats a plum", "b": "two herons wade by a café", "c": "a red kite"}
REFERENCES = {
    "a": ["an otter is eating plums", "a wet otter eats a plum", "otter with fruit"],
    "b": ["two birds wade near a café"],
    "c": ["a kite in the sky", "a red kite flies"],
}

FAKE_SPICE = """
import json, sys
arguments = sys.argv[1:]
if "-version" in arguments:
    sys.exit(print('openjdk version "{version}" 2024-01-16', file=sys.stderr))
items = json.load(open(arguments[arguments.index("edu.anu.spice.SpiceScorer") + 1]))
json.dump([arguments, items], open({log!r}, "w"))
results = [
    {{"image_id": item["image_id"], "scores": {{"All": {{"f": f, "pr": 1}}, "Size": {{}}}}}}
    for item, f in zip(items, {scores})
]
json.dump(results, open(arguments[arguments.index("-out") + 1], "w"))
print("SPICE evaluation took: 1 s")
"""


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    """Empties the PATH, and gives a function that puts Python code there as `java`."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(code):
        (tmp_path / "java").write_text(f"#!{sys.executable}\n{code}")
        (tmp_path / "java").chmod(0o755)

    return install


@pytest.fixture
def jars(tmp_path):
    folder = tmp_path / "core nlp"
    folder.mkdir()
    for name in CORENLP_JARS:
        (folder / name).touch()
    return folder


def test_keys_are_ordered_and_nothing_is_printed_or_needs_java(fake_java, capfd):
    scores = score(CANDIDATES, REFERENCES, ["cider", "rouge_l", "bleu"])
    assert list(scores) == ["bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l", "cider"]
    assert scores["bleu_1"] == pytest.approx(12 / 14 * math.exp(1 - 15 / 14))
    assert list(score(CANDIDATES, REFERENCES, ["cider"])) == ["cider"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("gap", ["\r", "\f", "\u2028", "|||"])
def test_a_separator_moves_no_score(gap):
    candidates = CANDIDATES | {"a": CANDIDATES["a"].replace(" ", gap)}
    references = REFERENCES | {"b": [REFERENCES["b"][0].replace(" ", gap)]}
    assert score(candidates, references, PURE) == score(CANDIDATES, REFERENCES, PURE)


def test_an_empty_caption_scores_zero_even_against_an_empty_reference():
    references = {"a": ["an otter eats a plum"], "b": ["...", "two herons"]}
    scores = score({"a": "An otter eats a plum.", "b": ""}, references, ["rouge_l", "cider"])
    assert scores == pytest.approx({"rouge_l": 1 / 2, "cider": 10 / 2})


@pytest.mark.parametrize(
    ("candidates", "metrics", "message"),
    [
        (CANDIDATES, ["rouge"], "unknown metric 'rouge'.*rouge_l"),
        ({}, PURE, "no captions"),
        ({"z": "an otter"}, PURE, "image z has no reference"),
    ],
)
def test_bad_requests_are_refused(candidates, metrics, message):
    with pytest.raises(UserError, match=message):
        score(candidates, REFERENCES, metrics)


@needs_java
@pytest.mark.slow
def test_scoring_writes_nothing_into_the_install_which_may_be_read_only():
    def changed():  # a file that came and went shows in its folder's time
        folders = [files("pycocoevalcap") / part for part in ("meteor", "spice")]
        return [path.stat().st_mtime_ns for f in folders for path in (f, *f.glob("[!_]*"))]

    before = changed()
    assert 0 < score(CANDIDATES, REFERENCES, ["meteor", *PURE])["meteor"] < 1
    assert changed() == before


@needs_java
@pytest.mark.slow
def test_meteor_equals_pycocoevalcap_on_uneven_references_in_a_decimal_comma_locale(monkeypatch):
    candidates = CANDIDATES | {"d": ""}
    references = REFERENCES | {"d": ["a toad", "a toad on a log"]}
    expected, _ = Meteor().compute_score(references, {k: [v] for k, v in candidates.items()})

    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Duser.language=de -Duser.country=DE")
    monkeypatch.setenv("LC_ALL", "C")
    candidates["a"] = "an otter ||| eats\ra plum"
    assert score(candidates, references, ["meteor"]) == pytest.approx(
        {"meteor": expected}, abs=1e-9
    )


@pytest.mark.parametrize("metric", ["meteor", "spice"])
def test_missing_java_says_what_to_install(fake_java, jars, metric):
    with pytest.raises(UserError, match=f"{metric}.*install a Java runtime"):
        score(CANDIDATES, REFERENCES, ["bleu", metric], jars)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("raise SystemExit('no room for the heap')", "status 1: no room for the heap"),
        ("import os; os.kill(os.getpid(), 9)", "status -9"),
        ("print('Final score: 0,25')", "without a score"),
        ("input()", "status 1"),
    ],
)
def test_a_failing_java_is_an_error(fake_java, code, message):
    fake_java(code)
    with pytest.raises(UserError, match=f"METEOR.*{message}"):
        score(CANDIDATES, REFERENCES, ["meteor"])


def test_a_stuck_java_is_stopped(fake_java, monkeypatch):
    fake_java("import time; time.sleep(60)")
    monkeypatch.setattr(java_scorers, "START_SECONDS", 0.2)
    monkeypatch.setattr(java_scorers, "SECONDS_PER_CAPTION", 0)
    with pytest.raises(UserError, match="did not finish"):
        score(CANDIDATES, REFERENCES, ["meteor"])


def test_spice_names_the_jars_it_lacks(fake_java, jars):
    fake_java("")
    with pytest.raises(UserError, match=r"CoreNLP 3\.6\.0.*--spice-jars"):
        require_java(["spice"], None)
    (jars / CORENLP_JARS[1]).unlink()
    with pytest.raises(UserError, match=f"core nlp: no {CORENLP_JARS[1]}"):
        require_java(["spice"], jars)


@pytest.mark.parametrize(
    ("version", "opens"), [("1.8.0_402", False), ("15", False), ("16.0.2", True)]
)
def test_spice_command_and_parsing(fake_java, jars, tmp_path, monkeypatch, capfd, version, opens):
    log = tmp_path / "call.json"
    fake_java(FAKE_SPICE.format(version=version, log=str(log), scores=[0.1, 0.2, 0.6]))
    (jars / "nashorn-core.jar").touch()
    monkeypatch.chdir(tmp_path)

    scores = score(CANDIDATES | {"c": "A red kite."}, REFERENCES, ["spice"], Path(jars.name))

    assert scores == pytest.approx({"spice": 0.3})
    assert capfd.readouterr().out == ""
    arguments, items = json.loads(log.read_text())
    assert items[2] == {"image_id": 2, "test": "a red kite", "refs": REFERENCES["c"]}
    assert ("--add-opens=java.base/java.lang=ALL-UNNAMED" in arguments) == opens
    *corenlp, spice_jar, _ = arguments[arguments.index("-cp") + 1].split(os.pathsep)
    assert corenlp == [str(jars.resolve() / name) for name in CORENLP_JARS]
    with zipfile.ZipFile(spice_jar) as jar:
        assert "edu/anu/spice/SpiceScorer.class" in jar.namelist()


def test_spice_on_a_new_java_takes_a_javascript_engine_from_the_folder(fake_java, jars, capsys):
    log = jars / "call.json"
    fake_java(FAKE_SPICE.format(version="17", log=str(log), scores=[0.1, 0.2, 0.6]))
    with pytest.raises(UserError, match="JavaScript engine, which Java 17 lacks"):
        score(CANDIDATES, REFERENCES, ["spice"], jars)

    (jars / "nashorn-core-15.4.jar").touch()
    score(CANDIDATES, REFERENCES, ["spice"], jars)
    assert capsys.readouterr().err == ""
    arguments, _ = json.loads(log.read_text())
    assert "nashorn-core-15.4.jar" in arguments[arguments.index("-cp") + 1]


def test_spice_that_skips_an_image_is_an_error(fake_java, jars, tmp_path):
    fake_java(FAKE_SPICE.format(version="11", log=str(tmp_path / "call.json"), scores=[0.1, 0.2]))
    with pytest.raises(UserError, match="without a score for every image"):
        score(CANDIDATES, REFERENCES, ["spice"], jars)
