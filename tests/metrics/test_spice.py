"""SPICE itself against known answers; its jars and its cache with stand-ins for Java and Maven."""

import hashlib
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.resources import files

import pytest

from rlcap.errors import UserError
from rlcap.metrics import spice as package
from rlcap.metrics.spice import jars, spice
from rlcap.scoring.candidates import load_candidates
from rlcap.scoring.references import load_references
from rlcap.scoring.results import score
from rlcap.text.tokenizer import tokenize

needs_tools = pytest.mark.skipif(
    not (shutil.which("java") and shutil.which("mvn")), reason="needs Java and Maven"
)
in_full = pytest.mark.skipif(
    not os.environ.get("RLCAP_FULL_SPICE"), reason="RLCAP_FULL_SPICE is not set"
)
CANDIDATES = {"a": "An otter eats.", "b": "two herons", "c": "a red kite"}
REFERENCES = {"a": ["an otter", "it eats"], "b": ["two birds"], "c": ["a kite", "an otter"]}
CAPTIONS = [
    "an otter eats",
    "two herons",
    "a red kite",
    "an otter",
    "it eats",
    "two birds",
    "a kite",
]
EXPECTED = {"spice": pytest.approx((3 / 3 + 1 / 2 + 2 / 3) / 3)}

# A caption's tuples are its words, and its score is the share of them that a reference has.
JAVA = """
import json, os, sys, time
if "-version" in sys.argv:
    sys.exit(print('openjdk version "{version}" 2024-01-16', file=sys.stderr))
here = os.path.dirname(sys.argv[0])
json.dump(sys.argv, open(f"{{here}}/arguments", "w"))
work = json.load(open("work.json"))
tuples = dict(work["known"])
for batch in work["batches"]:
    {each_batch}
    open(f"{{here}}/parsed", "a").write("".join(f"{{text}}\\n" for text in batch))
    tuples |= {{text: [[word] for word in text.split()] for text in batch}}
    print("parsed", json.dumps([tuples[text] for text in batch]), flush=True)
def share(text, truth):
    return sum(any(t in tuples[r] for r in truth) for t in tuples[text]) / len(tuples[text])
scores = map(share, work["candidates"], work["references"][:{images}])
print("scored", json.dumps([{{"scores": {{"All": {{"f": f}}}}}} for f in scores]))
"""
# Each jar holds its own name.
MAVEN = """
import os, xml.etree.ElementTree as xml
os.makedirs("target/dependency")
for item in xml.parse("pom.xml").iter("artifactItem"):
    name = "-".join(part.text for part in item[1:] if part.text) + ".jar"
    open(f"target/dependency/{name}", "w").write(name)
"""


class Machine:
    def __init__(self, folder, install):
        self.folder, self.install, self.cache = folder, install, folder / "cache/rlcap/spice"
        self.java()
        install(MAVEN, "mvn")

    def java(self, version="17.0.1", each_batch="", images=None):
        self.install(JAVA.format(version=version, each_batch=each_batch, images=images))

    def score(self, own=None, candidates=CANDIDATES):
        return score(candidates, REFERENCES, ["spice"], spice_jars=own)

    def parsed(self):
        """Since it was last asked."""
        log = self.folder / "parsed"
        log.touch()
        lines = log.read_text().splitlines()
        log.unlink()
        return sorted(lines)

    def arguments(self):
        return json.loads((self.folder / "arguments").read_text())


@pytest.fixture
def machine(tmp_path, fake_java, monkeypatch):
    monkeypatch.setattr(jars, "user_cache_path", lambda name: tmp_path / "cache" / name)
    monkeypatch.setattr(package, "PARSE_BATCH_SIZE", 3)
    for group in ("CORENLP", "NASHORN"):
        named = [
            replace(jar, sha256=hashlib.sha256(jar.name.encode()).hexdigest())
            for jar in getattr(jars, group)
        ]
        monkeypatch.setattr(jars, group, named)
    return Machine(tmp_path, fake_java)


@pytest.fixture
def own(tmp_path):
    (folder := tmp_path / "core nlp").mkdir()
    for name in ("stanford-corenlp-3.6.0.jar", "stanford-corenlp-3.6.0-models.jar"):
        (folder / name).touch()
    return folder


def test_the_second_use_needs_no_maven_and_parses_only_what_is_new(machine, capfd):
    assert machine.score() == EXPECTED
    assert machine.parsed() == sorted(CAPTIONS) and capfd.readouterr().out == ""
    (machine.folder / "mvn").unlink()
    changed = machine.score(candidates=CANDIDATES | {"b": "birds"})
    assert changed == {"spice": pytest.approx((1 + 1 + 2 / 3) / 3)}
    assert machine.parsed() == ["birds"]


def test_stages_at_once_parse_the_references_once(machine):
    machine.java(each_batch="time.sleep(0.1)")
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(machine.score, [None] * 3)) == [EXPECTED] * 3
    assert machine.parsed() == sorted(CAPTIONS)


def test_a_kill_loses_only_the_batch_in_the_making(machine):
    machine.java(each_batch="if tuples: print('parsed [[', end='', flush=True); os.abort()")
    with pytest.raises(UserError, match="SPICE: Java failed"):
        machine.score()
    before = machine.parsed()
    machine.java()
    assert machine.score() == EXPECTED
    assert len(before) == 3 and sorted(before + machine.parsed()) == sorted(CAPTIONS)


def test_damaged_parses_are_made_again(machine):
    machine.score()
    for path in machine.cache.glob("*/*.json"):
        path.write_text(path.read_text().replace('["kite"]', '["toad"]', 1))
    machine.parsed()
    assert machine.score() == EXPECTED
    assert "a red kite" in machine.parsed()


def test_a_cache_that_cannot_be_written_costs_only_time(machine, own, capsys):
    machine.java("11.0.2")
    (machine.folder / "cache").touch()
    assert machine.score(own) == EXPECTED
    assert capsys.readouterr().err.count("parses are not kept") == 1


@pytest.mark.parametrize(
    ("maven", "message"),
    [
        (None, "no `mvn` on the PATH; install Maven.*--spice-jars"),
        ("print('[ERROR] no route\\n[ERROR] see'); exit(1)", "jars: no route; check the network"),
        (MAVEN.replace("write(name)", "write('other')"), r"3\.6\.0\.jar from Maven has the SHA"),
    ],
    ids=["absent", "offline", "other bytes"],
)
def test_jars_that_cannot_be_had_are_refused_and_none_is_kept(machine, maven, message):
    machine.install(maven, "mvn") if maven else (machine.folder / "mvn").unlink()
    with pytest.raises(UserError, match=message):
        machine.score()
    assert not list(machine.cache.glob("*.jar"))


def test_a_jar_that_was_damaged_later_is_refused(machine):
    machine.score()
    (machine.cache / jars.NASHORN[0].name).write_text("cut short")
    with pytest.raises(UserError, match=r"nashorn-core.*damaged; delete it"):
        machine.score()


@pytest.mark.parametrize(("version", "engine"), [("1.8.0_402", "jdk"), ("15", "org.openjdk")])
def test_a_users_own_jars_need_no_maven(machine, own, monkeypatch, version, engine):
    machine.java(version)
    (machine.folder / "mvn").unlink()
    (own / "nashorn-core-15.4.jar").touch()
    monkeypatch.chdir(machine.folder)
    assert machine.score(own.relative_to(machine.folder)) == EXPECTED
    *_, class_path, shell, _ = machine.arguments()
    assert class_path.startswith(str(own.resolve())) and shell == f"{engine}.nashorn.tools.Shell"
    assert ("nashorn-core-15.4" in class_path) == (version == "15")


def test_an_engine_that_cannot_be_had_is_refused_before_any_work(machine, own):
    (machine.folder / "mvn").unlink()
    with pytest.raises(UserError, match=r"needs nashorn-core.*or use Java 8 to 14"):
        package.check(own)


def test_a_users_own_jars_get_an_engine_and_parses_of_their_own(machine, own):
    machine.score(own)
    assert {path.name for path in machine.cache.glob("*.jar")} == {j.name for j in jars.NASHORN}
    machine.parsed()
    machine.score()
    assert machine.parsed() == sorted(CAPTIONS)
    (own / "stanford-corenlp-3.6.0-models.jar").unlink()
    with pytest.raises(UserError, match=r"core nlp: no stanford-corenlp-3\.6\.0-models\.jar"):
        machine.score(own)


def test_skipping_an_image_is_an_error(machine):
    machine.java(images=2)
    with pytest.raises(UserError, match="without a score for every image"):
        machine.score()


@needs_tools
@pytest.mark.slow
def test_scores_equal_those_counted_by_hand(tmp_path, monkeypatch):
    monkeypatch.setattr(package, "spice_cache", lambda: tmp_path)  # of the parses, not the jars
    monkeypatch.setenv("LC_ALL", "C")
    cases = [
        ("a dog", ["a brown dog"], 2 / 3),  # 1 of 1 and of 2: dog, brown dog
        ("a red bike", ["a red bicycle"], 1),  # by WordNet
        ("a red car", ["a blue car", "a tree"], 2 / 5),  # 1 of 2 and of 3
        ("a cat on a table", ["a cat under a table"], 2 / 3),  # all but the relation
        ("a café", ["a café"], 1),
        ("a café", ["a cafè"], 0),
        ("", ["a dog"], 0),
    ]
    candidates, references, expected = zip(*cases, strict=True)
    parsed = spice(candidates, references, None)
    assert parsed == pytest.approx(expected)
    assert spice(candidates, references, None) == parsed  # from the cache


@in_full
@pytest.mark.slow
@pytest.mark.parametrize(
    ("results", "published", "tolerance"),
    # The order of a photo's references moves the fifth digit, and the official order is not known.
    [("results.json", 0.13289, 1e-5), ("puret_karpathy_test.json", 0.242, 5e-4)],
)
def test_published_scores(real_data, results, published, tolerance):
    references = real_data / "captions/captions_val2014.json.gz"
    found = score(real_data / "metrics" / results, references, ["spice"])
    assert found["spice"] == pytest.approx(published, abs=tolerance)


@in_full
@pytest.mark.slow
def test_each_photo_scores_as_by_spices_own_command(real_data, tmp_path):
    results = dict(list(load_candidates(real_data / "metrics/results.json").captions.items())[:100])
    truth = {str(p.id): p for p in load_references(real_data / "metrics/references.json").photos}
    ours = [" ".join(tokenize(caption)) for caption in results.values()]
    theirs = [
        [" ".join(tokenize(caption)) for caption in truth[image].captions] for image in results
    ]
    items = [{"image_id": n, "test": ours[n], "refs": theirs[n]} for n in range(len(ours))]
    (tmp_path / "in.json").write_text(json.dumps(items))
    path = [*jars.corenlp(None), files("pycocoevalcap.spice") / "spice-1.0.jar"]
    command = ["java", "-cp", os.pathsep.join(map(str, path + jars.nashorn(None)))]
    command += ["edu.anu.spice.SpiceScorer", "in.json", "-out", "out.json", "-silent"]
    subprocess.run(command, cwd=tmp_path, check=True)
    official = json.loads((tmp_path / "out.json").read_text())
    assert spice(ours, theirs, None) == [image["scores"]["All"]["f"] for image in official]
