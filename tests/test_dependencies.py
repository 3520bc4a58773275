"""Each stage in dvc.yaml depends on the code that it imports, and on no other."""

import graphlib

import pytest
import yaml

from rlcap.scratch import code_files, imported_names
from support.study import PROJECT

STAGES = yaml.safe_load((PROJECT / "dvc.yaml").read_text(encoding="utf-8"))["stages"]
BY_NAME = {  # what is imported by a name in the settings
    "train": ("rlcap.models.*", "rlcap.rewards.*"),
    "evaluate": ("rlcap.models.*",),
}


def declared(stage):
    paths = [PROJECT / dep for dep in STAGES[stage].get("do", STAGES[stage])["deps"]]
    files = {file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])}
    return {file for file in files if file.suffix == ".py"}


def imported(stage):
    scripts = {PROJECT / f"stages/{name}.py" for name in (stage, "checkout")}
    names = [name for script in scripts for name in imported_names(script)]
    files = code_files(*names, *BY_NAME.get(stage, ())).values()
    return {*scripts, *files, PROJECT / "lib/rlcap/__init__.py"}


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_depends_on_just_the_code_that_it_imports(stage):
    assert declared(stage) == imported(stage)


@pytest.mark.parametrize(
    ("path", "stages"),
    [
        ("ingest/captions/cells.py", {"download", "prepare"}),
        ("settings/runs.py", {"train", "report"}),
        ("settings/rules.py", set()),
        ("training/self_critical.py", {"train"}),
        ("scoring/spice/parses.py", {"evaluate"}),
        ("encoders/base.py", {"features"}),
    ],
)
def test_an_edit_reaches_few_stages(path, stages):
    file = PROJECT / "lib/rlcap" / path
    assert file.is_file() and {stage for stage in STAGES if file in declared(stage)} == stages


@pytest.mark.parametrize(
    "module",
    ["rlcap.training.seeds", "rlcap.decoding.building", "rlcap.inference.captioner"],
)
def test_training_decoding_and_captioning_need_neither_dvc_nor_pycocoevalcap(module):
    files = code_files(module, "rlcap.models.*", "rlcap.rewards.*").values()
    libraries = {name.split(".")[0] for file in files for name in imported_names(file)}
    assert "torch" in libraries and not libraries & {"dvc", "dvclive", "pycocoevalcap"}


def test_no_two_packages_import_each_other():
    graph = {}
    for file in (PROJECT / "lib/rlcap").glob("*/**/*.py"):
        package = file.relative_to(PROJECT / "lib/rlcap").parts[0]
        used = {name.split(".")[1] for name in imported_names(file) if name.startswith("rlcap.")}
        graph.setdefault(package, set()).update(used - {package})
    order = list(graphlib.TopologicalSorter(graph).static_order())  # it raises on a circle
    assert order.index("data") < order.index("models") < order.index("training")
