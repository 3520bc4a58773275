"""`rlcap remove`, and `rlcap init --only`."""

import shutil
from pathlib import Path

import pytest
import yaml

from rlcap.cli import main
from rlcap.files import write_text
from rlcap.settings.params import PARAMS, read_yaml
from rlcap.settings.rules import check_study
from rlcap.study.presets import apply_preset
from support.study import PARAMS as SPELT_OUT
from support.study import PROJECT


@pytest.fixture(autouse=True)
def demo(tmp_path, monkeypatch):
    shutil.copytree(PROJECT / "presets", tmp_path / "presets")
    shutil.copy(PROJECT / PARAMS, tmp_path)
    monkeypatch.chdir(tmp_path)


def study(params=PARAMS):
    return check_study(read_yaml(params), params)


@pytest.mark.parametrize("form", ["recipes", "spelt out"])
def test_a_run_goes_with_all_that_builds_on_it(capsys, form):
    if form == "spelt out":
        PARAMS.write_text(yaml.safe_dump(SPELT_OUT, sort_keys=False), encoding="utf-8")
    before, text = study(), PARAMS.read_text(encoding="utf-8")
    results = [
        Path(f"{folder}/ca_s3{end}")
        for folder, end in (
            ("models", "/a"),
            ("reports/details", ".json"),
            ("reports/captions", "/a"),
        )
    ]
    for path in (*results, Path("models/ca_s1/a")):
        write_text(path, "mine")
    main(["remove", "ca_s2"])
    assert Path("models/ca_s1/a").exists() and not any(path.exists() for path in results)
    assert all(("removed/1" / path).read_text() == "mine" for path in results)
    after = study()
    assert before.runs.keys() - after.runs == {"ca_s2", "ca_s3", "ca_s2_long"}
    assert before.variants.keys() - after.variants == {
        "ca_s2",
        "ca_s3",
        "ca_s2_long",
        "ca_ensemble",
    }
    assert all(before.runs[name] == run for name, run in after.runs.items())
    said = capsys.readouterr().out
    assert "runs: ca_s2, ca_s3, ca_s2_long\n" in said and "The headline is now best" in said
    assert ("removed/1" / PARAMS).read_text(encoding="utf-8") == text


def test_only_the_removed_lines_go():
    text = PARAMS.read_text(encoding="utf-8").replace("  att2all_xe:", "  # Mine.\n  att2all_xe:")
    PARAMS.write_text(text, encoding="utf-8")
    main(["remove", "variants.sl,sl_embed", "models/best/", "hid_*", "updown"])
    left = PARAMS.read_text(encoding="utf-8").splitlines()
    gone = {line.partition(":")[0].strip() for line in text.splitlines() if line not in left}
    assert gone == {"sl", "sl_embed", "best", "updown"} | {
        f"hid_{name}" for name in ("value", "vn", "im_value", "im_vn")
    }
    assert "sl" in study().runs


def test_what_a_removed_run_built_on_keeps_its_seeds():
    main(["preset", "demo", "seeds=[0,1]", "repeated=[ca_s3, updown]"])
    main(["remove", "ca_s3"])
    assert set(study().repeated) == {"ca_s1", "ca_s2", "updown_xe", "updown"}


def test_features_go_with_their_last_run():
    apply_preset("coco", [], PARAMS)
    main(["remove", "best"])
    assert list(study().features) == ["fc7", "regions"]


def test_what_builds_on_a_run_that_was_removed_by_hand_can_be_removed():
    values = read_yaml(PARAMS)
    del values["runs"]["ca_sparse_s1"]
    PARAMS.write_text(yaml.safe_dump(values), encoding="utf-8")
    with pytest.raises(SystemExit, match="rlcap remove ca_sparse_s1"):
        main(["remove", "best"])
    main(["remove", "ca_sparse_s1"])
    assert not [name for name in (*study().runs, *study().variants) if "sparse" in name]


@pytest.mark.parametrize(
    ("name", "message"),
    [("ca_s22", "there is no ca_s22; did you mean ca_s2?"), ("*", "no variant would be left")],
)
def test_a_mistake_removes_nothing(name, message):
    before = PARAMS.read_bytes()
    with pytest.raises(SystemExit) as stop:
        main(["remove", "best", name])
    assert message in str(stop.value) and PARAMS.read_bytes() == before


def test_a_study_may_start_with_huangs_rows(tmp_path):
    main(["init", "whole", "--preset", "coco"])
    main(["init", "part", "--preset", "coco", "--only", "ca_s3, ca_s2_long,updown", "seeds=[1]"])
    whole, part = (study(tmp_path / name / PARAMS) for name in ("whole", "part"))
    assert list(part.runs) == ["updown_xe", "updown", "ca_s1", "ca_s2", "ca_s3", "ca_s2_long"]
    assert list(part.variants) == ["updown", "ca_s3", "ca_s2_long"]
    assert (list(part.features), part.headline, part.seeds) == (["regions"], "ca_s3", (1,))
    assert all(whole.runs[name] == run for name, run in part.runs.items())
    recipes = read_yaml(tmp_path / "part" / PARAMS)["recipes"]
    assert list(recipes) == ["cross_entropy", "scst", "s1", "s2", "s3"]


def test_another_preset_brings_the_rest_back_and_says_so_briefly():
    PARAMS.unlink()
    apply_preset("demo", [], PARAMS, only=["ca_s3"])
    changes = apply_preset("flickr8k", [], PARAMS).changes
    assert len(changes) < 30 and any(
        line.startswith("runs added: embedding, sl") for line in changes
    )


@pytest.mark.parametrize("name", SPELT_OUT["variants"])
def test_any_row_can_stand_alone(name):
    whole = study()
    PARAMS.unlink()
    alone = apply_preset("demo", [], PARAMS, only=[name]).study
    assert alone.variants == {name: whole.variants[name]} and alone.headline == name


@pytest.mark.parametrize(
    ("only", "message"), [("ca_s3,updwn", "did you mean updown?"), ("value", "no variant would")]
)
def test_a_mistake_makes_no_study(tmp_path, only, message):
    with pytest.raises(SystemExit, match=message):
        main(["init", "part", "--only", only])
    assert not (tmp_path / "part").exists()
