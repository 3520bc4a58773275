"""The whole DAG at a tiny size, through DVC itself."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from rlcap import Captioner
from rlcap.settings.decoders import TUNABLE
from support.study import PARAMS, PROJECT, TINY_DEMO, Study

# One worker, so that the study is built once.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dvc")]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("study") / "my study", "demo", *TINY_DEMO)
    study.environment["PYTHONPATH"] = str(PROJECT / "tests/support/audit")
    study.environment["AUDIT_LOG"] = str(study.folder.parent / "audit.jsonl")
    study.repro()
    study.commit()
    return study


@pytest.fixture
def study(finished):
    yield finished
    if finished.run("git", "status", "--porcelain").stdout:
        finished.run("git", "reset", "--hard")
        finished.run("git", "clean", "--force")
        finished.run("dvc", "checkout", "--force")


def audits(study):
    lines = Path(study.environment["AUDIT_LOG"]).read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def locked_stages(study):
    return yaml.safe_load((study.folder / "dvc.lock").read_text(encoding="utf-8"))["stages"]


def stale(study):
    return set(json.loads(study.run("dvc", "status", "--json").stdout))


def undeclared(audit, stage):
    """The project's files, and the parameters, that a stage read without declaring them."""
    folder = Path(audit["folder"])
    declared = [folder / entry["path"] for entry in stage["deps"] + stage["outs"]]
    import_path = [folder / "stages", folder / "lib", *folder.glob("lib/rlcap/**/")]
    own = [folder / "params.yaml", folder / "dvc.yaml"]  # DVC reads these for itself
    # A write lists its folder, to find what a killed one left.
    own += [folder / "stages/watched", *((folder / out["path"]).parent for out in stage["outs"])]
    found = set()
    for path in [folder / name for name in audit["files"] + audit["modules"]]:
        if not path.is_relative_to(folder) or {"__pycache__", ".scratch", ".cards"} & set(
            path.parts
        ):
            continue
        if path.exists() and path not in (*import_path, *own):
            found |= set() if any(map(path.is_relative_to, declared)) else {path}
    return found | (set(audit["params"]) - set(stage["params"]["params.yaml"]))


def unused(audit, stage):
    """The data that a stage declares and never opens. test_dependencies.py sees to its code."""
    folder = Path(audit["folder"])
    read = [folder / name for name in audit["files"]]
    # `none` fills the unused slots, and `stages/watched` is for DVC to see.
    paths = {
        dep["path"] for dep in stage["deps"] if not re.match("lib/|stages/|none$", dep["path"])
    }
    return {path for path in paths if not any(file.is_relative_to(folder / path) for file in read)}


def test_each_stage_reads_just_the_files_and_parameters_that_it_declares(study):
    by_command = {audit["command"]: audit for audit in reversed(audits(study))}
    for name, stage in locked_stages(study).items():
        if name == "cards":  # it has no parameters, and reads of the models only their cards
            continue
        audit = by_command[stage["cmd"]]
        for_siglip = {"data/raw", "data/prepared/photos.json"} if "evaluate" in name else set()
        assert not undeclared(audit, stage) and unused(audit, stage) == for_siglip, name
        assert set(audit["params"]) == set(stage["params"]["params.yaml"]), name
        assert audit["files"].count("params.yaml") == 1, f"{name} bypasses Params"
        assert all(module.startswith(audit["folder"]) for module in audit["modules"]), name


def test_the_audit_sees_each_dependency_that_is_left_out_or_needless(study):
    stage = locked_stages(study)["train@ren_full"]
    audit = next(audit for audit in audits(study) if audit["command"] == stage["cmd"])
    for left_out in [dep for dep in stage["deps"] if dep["path"] != "none"]:
        deps = [dep for dep in stage["deps"] if dep is not left_out]
        assert undeclared(audit, stage | {"deps": deps}), left_out["path"]
    assert unused(audit, {"deps": [*stage["deps"], {"path": "data/raw"}]}) == {"data/raw"}
    assert undeclared(audit, stage | {"params": {"params.yaml": {}}}) == {
        "runs.ren_full",
        "seeds",
        "precision",
    }


def test_every_variant_is_scored_and_tabled(study):
    table = (study.folder / "reports/tables/results.md").read_text(encoding="utf-8")
    for name in PARAMS["variants"]:
        metrics = study.json(f"reports/metrics/{name}.json")
        assert (metrics["split"], metrics["images"]) == ("test", 10) and "meteor" not in metrics
        assert re.search(rf"^\| {name} .*[ *]{metrics['cider']:.3f}\** \[", table, re.MULTILINE)
    assert (
        study.json("reports/headline.json").items()
        > study.json("reports/validation/ca_s3.json").items()
    )
    assert len((study.folder / "reports/tables/claims.csv").read_bytes().splitlines()) == 1 + 23


def test_a_second_repro_does_nothing(study):
    assert study.repro() == []
    assert not study.run("git", "status", "--porcelain").stdout


def test_a_new_rate_for_s3_reruns_s3_and_what_follows(study):
    with study.params() as values:
        values["runs"]["ca_s3"] |= {"lr": 0.02, "epochs": 1}
    ran = study.repro()
    # DVC goes by content: if S3 keeps its starting weights both times, little follows it.
    assert ran[0] == "train@ca_s3"
    assert set(ran[1:]) <= {"evaluate@ca_s3", "evaluate@ca_ensemble", "report"}


def test_a_change_to_the_reports_code_reruns_the_report_alone(study):
    with (study.folder / "lib/rlcap/report/page/style.css").open("a", encoding="utf-8") as file:
        file.write("h1 { color: teal; }")
    assert study.repro() == ["report"]
    assert "color: teal" in (study.folder / "reports/index.html").read_text(encoding="utf-8")


def test_a_comment_in_the_csv_reader_retrains_nothing(study):
    study.edit("lib/rlcap/ingest/captions/cells.py", "\n\nimport", "\n\n# Mine.\nimport")
    assert study.repro() == ["download", "prepare"]


def test_an_edit_to_the_meteor_wrapper_reruns_only_evaluation(study):
    study.edit("lib/rlcap/scoring/meteor.py", "\n\nimport", "\n\n# Mine.\nimport")
    assert stale(study) == {f"evaluate@{name}" for name in PARAMS["variants"]}
    assert study.repro("evaluate@ca_s3") == ["evaluate@ca_s3"]


def test_a_new_objective_with_its_own_settings_encodes_nothing(study):
    settings = """@dataclass(frozen=True, kw_only=True)
class MyRun(CrossEntropyRun):
    objective: str = "mine"
    mine: Weight = 0.5


_TYPES = (MyRun, """
    study.edit("lib/rlcap/settings/runs.py", "_TYPES = (", settings)
    (study.folder / "lib/rlcap/training/mine.py").write_text("# My objective.\n")
    study.run("rlcap", "add", "mine", "--recipe", "lstm", "objective=mine", "mine=2", "epochs=1")
    assert {name.partition("@")[0] for name in stale(study)} - {"cards"} == {
        "train",
        "evaluate",
        "report",
    }
    assert study.repro("train@mine") == ["train@mine"]


def test_dvc_plots_has_the_curves_and_the_captions(study):
    study.run("dvc", "plots", "show", "reports/live/ca_s2/plots")
    page = (study.folder / "dvc_plots/index.html").read_text(encoding="utf-8")
    assert all(name in page for name in ("loss.tsv", "reward.tsv", "val_cider.tsv", "captions.png"))
    assert "ca_s2.csv" in study.run("dvc", "plots", "show", "--json").stdout


def test_removed_entries_leave_no_row_claim_or_figure(study):
    def made():
        files = [*study.folder.glob("reports/figures/*"), *study.folder.glob("reports/tables/*")]
        page = (study.folder / "reports/index.html").read_text(encoding="utf-8")
        # ren_full stays, as a run.
        page = re.sub(r"kept their starting weights: [^.]*|The run \w+ did not", "", page)
        return {path.stem for path in files} | set(re.findall(r"\w+", page))

    gone = {"ren_figure_1", "ren_figure_4", "ren_3", "ren_full", "huang_figure_2", "ca_ensemble"}
    assert gone <= made()
    with study.params() as values:
        del values["variants"]["ren_full"], values["runs"]["ca_s3"]
    assert study.repro() == ["report"]
    assert made() & {*gone, "ca_s2_long", "ren_const_value"} == {"ca_s2_long", "ren_const_value"}


def pipeline_captions(study, name):
    """By the photos' paths."""
    paths = {path.name: path for path in (study.folder / "data/raw").rglob("*.png")}
    return {paths[e["image_id"]]: e["caption"] for e in study.json(f"reports/captions/{name}.json")}


@pytest.mark.parametrize("name", PARAMS["variants"])
def test_folders_copied_elsewhere_caption_as_the_pipeline_did(study, tmp_path, name):
    variant, expected = PARAMS["variants"][name], pipeline_captions(study, name)

    def copied(slot):
        return shutil.copytree(study.folder / slot, tmp_path / slot, dirs_exist_ok=True)

    policies = [copied(slot) for slot in (variant["run"], *variant["members"]) if slot != "none"]
    options = {}
    if name not in PARAMS["runs"]:  # no folder has this decoder, so give what validation chose
        chosen = study.json(f"reports/metrics/{name}.json")
        options = {key: chosen.get(key) for key in (*TUNABLE, "constant")}
        options["method"] = variant["decoder"]["method"] if "reward_weight" in chosen else None
        slots = {r: variant[r] for r in ("critic", "embedding") if "constant" not in chosen}
        options |= {role: copied(slot) for role, slot in slots.items() if slot != "none"}
    assert Captioner(*policies, device="cpu", **options)(expected) == list(expected.values())


@pytest.mark.parametrize("name", ["ren_full", "ca_s3"])
def test_caption_and_score_agree_with_the_pipeline(study, name):
    results, expected = f"reports/captions/{name}.json", pipeline_captions(study, name)
    assert len(set(expected.values())) > 2
    done = study.run("rlcap", "caption", *expected, "--model", f"models/{name}", "--format", "coco")
    assert json.loads(done.stdout) == study.json(results)

    (references,) = (study.folder / "data/raw").glob("dataset*.json")
    scores = json.loads(study.run("rlcap", "score", results, references, "--json").stdout)
    assert len(scores) == 6
    assert scores.items() <= study.json(f"reports/metrics/{name}.json").items()


def test_a_mistake_in_the_last_run_stops_the_first_stage(study):
    params = study.folder / "params.yaml"
    params.write_text(params.read_text(encoding="utf-8").replace("period:", "perod:"), "utf-8")
    done = study.run("python", "stages/download.py", succeeds=False)
    assert "params.yaml: runs.ca_s3.perod: unknown key; did you mean period?" in done.stderr
