"""Which plans an edit changes. DVC reruns just their stages, and what their results reach."""

import ast
import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from rlcap.errors import UserError
from rlcap.plan.code import WATCHED, Code, digest
from rlcap.plan.making import make_plans
from rlcap.settings.base import build
from rlcap.settings.encoders import AnyEncoder
from rlcap.settings.recipes import deep_merge
from rlcap.settings.rules import check_study
from rlcap.settings.runs import AnyRun
from rlcap.settings.variants import Variant
from rlcap.study.preflight import ignore_and_watch_inputs
from rlcap.study.preset_files import Preset
from support.study import PARAMS, PROJECT

DEMO = yaml.safe_load((PROJECT / "params.yaml").read_text(encoding="utf-8"))
TRAIN = {f"train@{name}" for name in PARAMS["runs"]}
EVALUATE = {f"evaluate@{name}" for name in PARAMS["variants"]}
REWARD = Path("lib/rlcap/rewards/cider.py")


def without_unused_terms(entry):
    return replace(entry, reward=entry.used_reward) if hasattr(entry, "reward") else entry


def copy_code(folder):
    for part in ("lib", "stages"):
        shutil.copytree(PROJECT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    copy_code(tmp_path)
    monkeypatch.chdir(tmp_path)


def plans(values=DEMO):
    return make_plans(check_study(values, Path("params.yaml")), Code())


@pytest.fixture(scope="module")
def before():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(PROJECT)
        return plans()


def changed(before, values=DEMO):
    return {stage for stage, plan in plans(values).items() if plan != before.get(stage)}


def append(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("a", encoding="utf-8") as file:
        file.write(text)


def users_of(path, plans):
    assert (PROJECT / path).is_file()
    return {stage for stage, plan in plans.items() if path in plan["code"]}


def test_comments_docstrings_and_layout_change_no_plan(own_code, before):
    for path in (*Path("lib").rglob("*.py"), *Path("stages").glob("*.py")):
        code = ast.unparse(ast.parse(path.read_bytes()))  # in other quotes, lines and brackets
        path.write_text(f'# Mine.\n"""Why."""\n{code}  # é\n', "utf-8", newline="\r\n")
    for name in (
        "README.md",
        ".cider.py.swp",
        "cider.py~",
        "unused.py",
        "words.txt",
        "../notes.txt",
    ):
        append(REWARD.parent / name, "?")
    assert not changed(before)


def test_an_edit_to_a_reward_reaches_the_runs_that_earn_it(own_code, before):
    append("lib/rlcap/rewards/embedding.py", "MINE = 1\n")
    earners = {
        name for name, run in PARAMS["runs"].items() if run.get("reward", {}).get("embedding")
    }
    assert changed(before) == {f"train@{name}" for name in earners} and len(earners) == 9


def test_an_edit_to_the_loop_reaches_every_run(own_code, before):
    append("lib/rlcap/training/loop.py", "MINE = 1\n")
    assert changed(before) == TRAIN


def test_a_new_reward_metric_or_policy_reaches_no_run(own_code, before):
    file, old = Path("lib/rlcap/settings/networks.py"), '    "lstm": ('
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, f'    "gru": (Network, "gru.GruPolicy"),\n{old}'), "utf-8")
    append("lib/rlcap/rewards/mine.py", "def make_reward(dataset, embedding): ...\n")
    append("lib/rlcap/metrics/mine.py", "def measure(captions): ...\n")
    append("lib/rlcap/models/gru.py", "MINE = 1\n")
    assert not changed(before)


@pytest.mark.parametrize(
    ("path", "stages"),
    [
        ("ingest/captions/cells.py", {"download", "prepare"}),
        ("settings/rules.py", set()),
        ("rewards/bleu.py", set()),
        ("encoders/detector.py", set()),
        ("encoders/backbone.py", {"features@grid"}),
        ("models/transformer.py", {"train@best", "evaluate@best"}),
        ("models/soft_ada.py", {"train@soft_ada_xe", "train@soft_ada", "evaluate@soft_ada"}),
        ("decoding/consensus.py", {"train@best", "evaluate@best"}),
        ("training/clipped.py", {"train@sl_clipped"}),
        ("metrics/spice/score.js", {"report"}),
        ("metrics/rouge_l.py", {*EVALUATE, "report"}),
        ("report/page/style.css", {"report"}),
        ("report/published.csv", {"report"}),
    ],
)
def test_a_file_belongs_to_few_stages(before, path, stages):
    assert users_of(f"lib/rlcap/{path}", before) == stages


@pytest.mark.parametrize(
    ("statement", "path"),
    [
        ("from . import mine", "lib/rlcap/rewards/mine.py"),
        ("def f():\n    from rlcap.mine.deep import x", "lib/rlcap/mine/deep.py"),
        ("import mine", "lib/mine.py"),
        ("from mine import *", "stages/mine.py"),
        ("from rlcap import CiderReward", "lib/rlcap/scoring/reward.py"),
        ("import rlcap", "lib/rlcap/scoring/results.py"),
        ("importlib.import_module('rlcap.text.mine')", "lib/rlcap/text/mine.py"),
        ("import_module('.mine', __package__)", "lib/rlcap/rewards/mine.py"),
        ("import_module(f'rlcap.text.{name}')", "lib/rlcap/text/mine.py"),
        ("import_module(f'.{name}', __package__)", "lib/rlcap/rewards/mine.py"),
        ("import_module('.mine', 'rlcap.text')", "lib/rlcap/text/mine.py"),
        ("__import__(name)", "lib/mine.py"),
        ("runpy.run_path(path)", "lib/rlcap/text/mine.py"),
        ("import_component('rewards.bleu')", "lib/rlcap/rewards/bleu.py"),
        ("open('lib/words.txt')", "lib/words.txt"),
        ("open(HERE / 'prompt.md')", "lib/rlcap/rewards/prompt.md"),
        ("open(f'{folder}/lists/{name}.txt')", "lib/rlcap/rewards/lists/words.txt"),
    ],
)
def test_a_file_that_is_used_by_name_is_never_missed(own_code, statement, path):
    append(path, "")
    assert path not in Code().digests("cards")
    append(REWARD, f"{statement}\n")
    assert path in Code().digests("cards", ["rewards.cider"])


def test_a_recipe_reaches_the_runs_that_derive_from_it(own_code, before):
    edited = deep_merge(DEMO, {"recipes": {"scst": {"lr": "5e-4"}}})
    derived = (
        "updown att2all soft_ada ca_s2 ca_s3 ca_s2_long ca_s2_b ca_s3_b ca_sparse_s2 ca_sparse"
    )
    runs = {f"train@{name}" for name in (*derived.split(), "ca_sparse_long")}
    assert changed(before, edited) == {*runs, "report"}


def test_the_same_settings_give_the_same_plans_however_they_are_written(own_code, before):
    spelt_out = deep_merge(PARAMS, {"runs": {"sl": {"warmup": 0, "lr": "5e-3"}}})
    assert "recipes" not in spelt_out and not changed(before, spelt_out)


def test_only_the_repeated_runs_and_their_inputs_get_every_seed(own_code):
    planned = plans(DEMO | {"seeds": [4, 5], "repeated": ["ren_full", "ca_s2"]})
    seeds = {stage: plan["settings"].get("seeds") for stage, plan in planned.items()}
    runs = {f"train@{name}" for name in ("embedding", "sl", "value", "ren_full", "ca_s1", "ca_s2")}
    variants = {"sl", "sl_embed", "sl_rawvn", "sl_length", "ren_full", "ren_const_value"}
    repeated = runs | {f"evaluate@{name}" for name in (*variants, "ca_s1", "ca_s2")}
    assert {stage for stage, own in seeds.items() if own == [4, 5]} == repeated
    assert all(seeds[stage] == [4] for stage in (TRAIN | EVALUATE) - repeated)
    with pytest.raises(UserError, match=r"repeated: .*ca_s4"):
        plans(DEMO | {"repeated": ["ca_s4"]})


@pytest.mark.parametrize(
    "preset", ["flickr8k_published", "coco", "coco_boxes", "coco_boxes_published", "finetune"]
)
def test_a_stage_reads_back_the_settings_that_were_planned(preset, monkeypatch):
    monkeypatch.chdir(PROJECT)
    study = check_study(Preset(preset, PROJECT / "presets").params, Path("params.yaml"))
    stored = json.loads(json.dumps(make_plans(study, Code())))
    for group, key, kind, entries in (
        ("features", "encoder", AnyEncoder, study.features),
        ("train", "run", AnyRun, study.runs),
        ("evaluate", "variant", Variant, study.variants),
    ):
        read = {n: build(kind, stored[f"{group}@{n}"]["settings"][key], "") for n in entries}
        assert read == {name: without_unused_terms(each) for name, each in entries.items()}


def test_a_digest_is_the_same_in_every_version_of_python(tmp_path):
    """A colleague's Python would otherwise retrain what they have pulled."""
    path = tmp_path / "sample.py"
    path.write_text(
        "class A(B, c=1):\n def f(self, *, d=None):\n  return f'{d!r:>{9}}' 'x' f'{d:}', [], 0, ''"
    )
    assert digest(path) == "4a9c746b36b9714f227446cfb825f0d7"  # in 3.11, 3.12 and 3.14


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x = 0", "x = None"),
        ("x = 1", "x = 1.0"),
        ("f('')", "f()"),
        ("[a, 'b']", "[a]"),
        ("{**a}", "{a}"),
        ("{**a, b: c}", "{b: a, **c}"),
        ("x[1:]", "x[:1]"),
        ("f'{a}'", "f'{a!r}'"),
        ("from . import a", "from .. import a"),
        ("if a:\n b\n c", "if a:\n b\nc"),
    ],
)
def test_any_other_edit_changes_a_digest(tmp_path, old, new):
    for name, code in (("old.py", old), ("new.py", new)):
        (tmp_path / name).write_text(f"y = {code}" if code[0] in "[{" else code)
    assert digest(tmp_path / "old.py") != digest(tmp_path / "new.py")


def test_a_slip_in_the_code_is_named_before_anything_runs(own_code):
    REWARD.write_text("\ndef make_reward(:\n")
    with pytest.raises(UserError, match=r"^lib/rlcap/rewards/cider.py, line 2: not valid Python"):
        plans()
    REWARD.unlink()
    with pytest.raises(UserError, match=r"runs.updown: needs lib/rlcap/rewards/cider.py"):
        plans()


@pytest.mark.parametrize("name", ["rewards/cider.py", "models/updown.py", "report/names.csv"])
def test_a_file_that_an_experiments_copy_lacks_is_named(tmp_path, monkeypatch, name):
    copy = tmp_path / ".dvc/tmp/exps/standalone/tmp1"
    for folder in (tmp_path, copy):
        copy_code(folder)
    append(tmp_path / "lib/rlcap/rewards/draft.py", "not yet Python")
    monkeypatch.chdir(copy)
    assert plans()
    (copy / "lib/rlcap" / name).unlink()
    with pytest.raises(UserError, match=f"`git add lib/rlcap/{name}`"):
        plans()


def test_a_metric_belongs_to_the_runs_that_keep_by_it_and_the_variants_that_it_scores():
    changes = {"runs": {"updown": {"keep": "diversity_2"}}}
    changes["variants"] = {"sl": {"metrics": ["diversity"]}}
    planned = make_plans(check_study(deep_merge(DEMO, changes), Path("params.yaml")), Code())
    users = {s for s, plan in planned.items() if "lib/rlcap/metrics/diversity.py" in plan["code"]}
    assert users == {"train@updown", "evaluate@sl", "report"}


def test_the_plan_always_runs_if_dvc_cannot_see_all_the_code(own_code, tmp_path):
    study = check_study(DEMO, Path("params.yaml"))
    ignore_and_watch_inputs(study, Path())
    assert WATCHED.read_bytes() == (PROJECT / WATCHED).read_bytes()
    (tmp_path / "elsewhere").mkdir()
    Path("lib/mine").symlink_to(tmp_path / "elsewhere")
    ignore_and_watch_inputs(study, Path())
    assert math.isnan(yaml.safe_load(WATCHED.read_bytes())["unwatched_files"])
