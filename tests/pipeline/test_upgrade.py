"""Studies that earlier releases made and trained, with the additions that their manuals gave."""

import json
import re
import shutil
import subprocess
import tarfile
import textwrap
from unittest import mock

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from safetensors.torch import load

from rlcap.files import read_json
from rlcap.study.upgrade import merge
from rlcap.study.upgrade.results import PENDING, outdated_runs
from support.study import PROJECT, TINY_CUSTOM, Study, own_photos

TINY = ("data.scenes={train: 60, val: 10, test: 10}", "features.grid.image_size=64")

# One worker, so that the study is built once.
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("upgrade")]


class OldStudy(Study):
    def create(self, release, preset, *overrides):
        command = ("python", "-m", "rlcap", "init", self.folder, "--preset", preset, *overrides)
        self.folder.mkdir()
        identity = (
            f"GIT_{who}_{what}=test"
            for who in ("AUTHOR", "COMMITTER")
            for what in ("NAME", "EMAIL")
        )
        self.run("env", f"PYTHONPATH={release / 'lib'}", *identity, *command)

    def captions(self, model):
        command = ("python", "-m", "rlcap", "caption", "data/raw/scenes", "--model", model)
        return self.run("env", "PYTHONPATH=lib", *command).stdout.splitlines()


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return unpacked("b046c77", tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def second_release(tmp_path_factory):
    return unpacked("1200891", tmp_path_factory.mktemp("release"))


def unpacked(commit, folder):
    if subprocess.run(["git", "archive", "-o", folder / "old.tar", commit], cwd=PROJECT).returncode:
        pytest.skip(f"this copy of the project lacks the history back to {commit}")
    with tarfile.open(folder / "old.tar") as archive:
        archive.extractall(folder / "release", filter="data")
    return folder / "release"


@pytest.fixture(scope="module")
def trained(release, tmp_path_factory):
    study = OldStudy(tmp_path_factory.mktemp("upgrade") / "study", release, "demo", *TINY)
    page = (release / "docs/architecture.md").read_text(encoding="utf-8")
    policy, reward = map(textwrap.dedent, re.findall(r"```python\n(.*?)```", page, re.S))
    # A size that today's type of settings for such a policy lacks.
    policy = policy.replace(
        "        self.cell =", "        assert settings.mlp_sizes == (7,)\n        self.cell ="
    )
    (study.folder / "lib/rlcap/models/gru.py").write_text(policy)
    for path, old, new in (
        ("config.py", 'PolicyName = Literal["lstm",', 'PolicyName = Literal["lstm", "gru",'),
        (
            "models/model.py",
            "from rlcap.schema",
            "from rlcap.models.gru import GruPolicy\nfrom rlcap.schema",
        ),
        (
            "models/model.py",
            '    "lstm": LstmPolicy,',
            '    "gru": GruPolicy,\n    "lstm": LstmPolicy,',
        ),
        (
            "config.py",
            "    bleu: Weight = 0.0\n",
            "    bleu: Weight = 0.0\n    variety: Weight = 0.0\n",
        ),
        ("training/rewards.py", "def embedding_reward", f"{reward}\n\ndef embedding_reward"),
        (
            "training/rewards.py",
            "makers = {\n",
            'makers = {\n        "variety": lambda: variety_reward,\n',
        ),
        ("training/cross_entropy.py", "BASELINE_DECAY = 0.9", "BASELINE_DECAY = 0.8"),
    ):
        study.edit(f"lib/rlcap/{path}", old, new)
    with study.params() as values:
        runs, variants = values["runs"], values["variants"]
        network = runs["sl"]["network"] | {"architecture": "gru", "mlp_sizes": [7]}
        runs["gru"] = runs["ca_s1"] | {"network": network, "epochs": 8, "batch_size": 4}
        runs["varied"] = runs["ca_s2"] | {"parent": "models/gru", "reward": {"variety": 1}}
        variants["varied"] = variants["ca_s2"] | {"run": "models/varied"}
        runs["ca_s1"]["lr"], values["headline"] = 0.02, "varied"
    study.keep(("gru", "varied", "ca_s1"), ("varied", "ca_s1"))
    study.edit("params.yaml", "\nseeds:", "\n# My note.\nseeds:")
    study.repro()
    return study


@pytest.fixture
def study(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(trained, "folder", shutil.copytree(trained.folder, tmp_path / "my study"))
    return trained


def test_the_models_caption_as_before_and_nothing_is_trained_again(study):
    before = {name: study.captions(f"models/{name}") for name in ("varied", "ca_s1")}
    assert all(len({line.split("\t")[1] for line in each}) > 2 for each in before.values())
    results = study.json("reports/captions/varied.json")

    state = study.run("git", "status", "--porcelain").stdout, study.run("git", "log").stdout
    shown = study.run("rlcap", "upgrade", "--dry-run").stdout
    assert "your policy gru" in shown and "D lib/rlcap/config.py" in shown
    assert state == (
        study.run("git", "status", "--porcelain").stdout,
        study.run("git", "log").stdout,
    )

    kept = "need not run again: features@grid, train@ca_s1, train@gru, train@varied."
    assert kept in study.run("rlcap", "upgrade").stdout
    assert {name: study.captions(f"models/{name}") for name in before} == before
    assert not [stage for stage in study.repro() if not re.match("evaluate|report", stage)]
    assert study.json("reports/captions/varied.json") == results
    text = (study.folder / "params.yaml").read_text(encoding="utf-8")
    assert "# My note." in text and yaml.safe_load(text)["runs"]["ca_s1"]["lr"] == 0.02
    assert "DECAY = 0.8" in (study.folder / "lib/rlcap/training/cross_entropy.py").read_text()
    assert "already" in study.run("rlcap", "upgrade").stdout

    # The user's policy and reward still train, to the same weights but for the order of sums.
    weights = study.folder / "models/varied/weights.safetensors"
    released = load(weights.read_bytes())
    study.run("dvc", "repro", "--force", "--single-item", "train@varied")
    torch.testing.assert_close(load(weights.read_bytes()), released, rtol=0, atol=1e-6)
    study.run("rlcap", "add", "more", "--recipe", "scst", "--parent", "gru", "reward.variety=2")
    assert "train@more" in json.loads(study.run("dvc", "status", "--json").stdout)


@pytest.mark.parametrize(("words", "length", "kept"), [(29, 30, True), (30, "auto", False)])
def test_a_model_of_own_photos_is_kept_unless_its_captions_were_cut(
    release, tmp_path, words, length, kept
):
    data = own_photos(tmp_path / "photos", [f"{n}.png" for n in range(20)])
    with (tmp_path / "captions.csv").open("a") as file:
        file.writelines(f"{n}.png,{'kite ' * words}\n" for n in range(5))
    study = OldStudy(tmp_path / "study", release, "custom", *data, *TINY_CUSTOM)
    study.repro("train@best")
    study.run("rlcap", "upgrade")
    with (study.folder / "params.yaml").open(encoding="utf-8") as file:
        assert yaml.safe_load(file)["corpora"]["huang"]["max_length"] == length
    stale = json.loads(study.run("dvc", "status", "--json").stdout)
    assert "features@siglip" not in stale and ("train@best" not in stale) == kept


def test_what_came_of_photos_that_are_now_read_otherwise_is_not_kept(release, tmp_path):
    """One scan of 10 bits, which the first release read as nearly black, among ordinary photos."""
    data = own_photos(tmp_path / "photos", [f"{n:02}.png" for n in range(40)])
    levels = np.random.default_rng(0).integers(0, 1024, (30, 40), np.uint16)
    Image.fromarray(levels).save(tmp_path / "photos/07.png")
    study = OldStudy(tmp_path / "study", release, "custom", *data, *TINY_CUSTOM)
    study.repro("train@best")
    said = study.run("rlcap", "upgrade").stdout
    assert "features@siglip is not kept: photo 07.png now gives other features" in said
    assert "need not run again: none." in said
    assert {"features@siglip", "train@best"} <= set(study.build("train@best"))


def test_a_study_of_the_second_release_keeps_its_sound_models(second_release, tmp_path):
    quick = ("runs.sl.epochs=5", "runs.sl.lr=0.02", "runs.sl.batch_size=4", "runs.updown.epochs=1")
    diverging = ("runs.updown_xe.epochs=1", "runs.updown_xe.lr=0.5", "runs.updown_xe.batch_size=4")
    study = OldStudy(tmp_path / "study", second_release, "demo", *TINY, *quick, *diverging)
    with study.params() as values:
        values["headline"] = "sl"
        for entry in (values["runs"]["sl"], values["variants"]["sl"]):
            entry["decoder"]["beam"] = 3
    study.keep(("sl", "updown_xe", "updown"), ("sl",))
    study.run("python", "-m", "rlcap", "repro", "train", "evaluate")
    before, results = study.captions("models/sl"), study.json("reports/captions/sl.json")
    assert len({line.split("\t")[1] for line in before}) > 2
    with (study.folder / "models/sl/README.md").open("a") as card:
        card.write("\nLicence: CC BY.\n")
    study.commit()
    stored = [study.folder / path for path in ("data/features/grid.h5", "models/sl/README.md")]
    contents = [path.read_bytes() for path in stored]

    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nif sys.orig_argv[-1] == 'stages/prepare.py': os._exit(1)"
    )
    said = study.run("env", f"PYTHONPATH={tmp_path}", "rlcap", "upgrade", succeeds=False)
    assert "mend that and run `rlcap upgrade` again" in said.stderr

    # Without the encoder's weights nothing can be checked, and so nothing is given up yet.
    offline = ("env", f"HF_HUB_CACHE={tmp_path / 'empty'}", "HF_HUB_OFFLINE=1")
    said = study.run(*offline, "rlcap", "upgrade", succeeds=False)
    assert "features@grid could not be checked" in said.stderr
    assert "train@updown_xe is not kept: it diverged" in said.stdout
    assert "train@updown is not kept" in said.stdout
    assert "again: features@grid, train@sl." in study.run("rlcap", "upgrade").stdout

    assert study.captions("models/sl") == before and study.build("evaluate") == ["evaluate@sl"]
    assert study.json("reports/captions/sl.json") == results
    assert [path.read_bytes() for path in stored] == contents
    stale = json.loads(study.run("dvc", "status", "--json").stdout)
    assert "Licence" not in (study.folder / "models/sl/card.md").read_text()
    assert {"train@updown_xe", "train@updown"} <= stale.keys()


def test_a_conflict_can_be_undone_or_resolved_with_the_models_kept(study):
    path = "lib/rlcap/training/loop.py"
    study.edit(path, "from rlcap.config import Run", "from rlcap.config import Run  # mine")
    study.run("dvc", "commit", "--force")
    said = study.run("rlcap", "upgrade", succeeds=False).stderr
    assert f"both you and the upgrade changed {path}." in said
    assert "a merge is under way" in study.run("rlcap", "upgrade", succeeds=False).stderr
    study.run("git", "merge", "--abort")
    assert "# mine" in (study.folder / path).read_text() and study.repro() == []

    study.run("rlcap", "upgrade", succeeds=False)
    study.run("git", "checkout", "--theirs", path)
    study.run("git", "commit", "--all", "--no-edit")
    assert "train@varied." in study.run("rlcap", "upgrade").stdout


def test_own_code_goes_on_importing_what_has_moved(release, tmp_path):
    study = OldStudy(tmp_path / "study", release, "demo")
    metric = (
        "from rlcap.metrics.bleu import SentenceBleu\n\n\nclass Mine(SentenceBleu):\n    pass\n"
    )
    (study.folder / "lib/rlcap/metrics/mine.py").write_text(metric)
    (study.folder / "stages/mine.py").write_text(
        "from rlcap.params import (\n    Params,\n    Gone,\n)\n"
    )
    reward = "# Why.\ndef mixed(data):\n    return reference_reward(Mine or CiderD, data)\n"
    for path, old, new in (
        (
            "training/rewards.py",
            "from rlcap.models",
            "from rlcap.metrics.mine import Mine\nfrom rlcap.models",
        ),
        ("training/rewards.py", "def embedding_reward", f"{reward}\n\ndef embedding_reward"),
        (
            "training/rewards.py",
            "makers = {\n",
            'makers = {\n        "mine": lambda: mixed(dataset),\n',
        ),
        (
            "config.py",
            "    bleu: Weight = 0.0\n",
            "    bleu: Weight = 0.0\n    mine: Weight = 0.5\n",
        ),
    ):
        study.edit(f"lib/rlcap/{path}", old, new)
    for name in (".gitignore", ".dvcignore"):
        with (study.folder / name).open("a") as file:
            file.write("/notes/\n")

    assert "stages/mine.py imports Gone" in study.run("rlcap", "upgrade").stderr
    assert "rlcap.settings.params import Params" in (study.folder / "stages/mine.py").read_text()
    assert "/notes/" in (study.folder / ".gitignore").read_text()
    assert "# Why." in (study.folder / "lib/rlcap/rewards/mine.py").read_text()
    check = """from rlcap.rewards.mine import *
from rlcap.settings.runs import RewardWeights
print(RewardWeights().mine, Mine.__module__, CiderD.__module__, reference_reward.__module__)"""
    printed = study.run("env", "PYTHONPATH=lib", "python", "-c", check).stdout
    assert printed == "0.5 rlcap.ngrams.mine rlcap.ngrams.cider rlcap.rewards.base\n"


def test_what_would_lose_an_edit_or_stop_the_merge_is_refused_first(release, tmp_path):
    study = OldStudy(tmp_path / "study", release, "demo")
    (study.folder / "NOTES.md").touch()
    study.run("git", "add", "NOTES.md")
    assert "NOTES.md is staged" in study.run("rlcap", "upgrade", succeeds=False).stderr
    study.edit("lib/rlcap/models/lstm.py", "class LstmPolicy", "# Mine.\nclass LstmPolicy")
    study.run("git", "commit", "--all", "--amend", "--no-edit")
    assert "would lose your edits" in study.run("rlcap", "upgrade", succeeds=False).stderr
    assert len(study.run("git", "rev-list", "--all").stdout.split()) == 1


@pytest.mark.parametrize("command", ["preset demo eval.split=val", "add new --recipe lstm"])
def test_other_commands_ask_for_the_upgrade(study, command):
    assert "rlcap upgrade" in study.run("rlcap", *command.split(), succeeds=False).stderr


def test_runs_whose_method_has_changed_are_not_kept(tmp_path, capsys):
    study = Study(tmp_path / "study", "demo")
    with study.params() as values:
        del values["runs"]["ca_s1_b"]["gate_weight"]
    study.edit("lib/rlcap/errors.py", "Faults that", "The faults that")  # as in another release
    study.run("git", "commit", "--all", "--amend", "--message", "Start a study\n\nrlcap 0.2.0")
    changed = "ren_full, hid_vn, hid_im_vn, ca_s3, ca_s1_b, ca_s3_b, ca_sparse"
    every = [f"train@{name}" for name in values["runs"]]
    with (
        mock.patch.object(merge, "current_stages", return_value=every),
        mock.patch("rlcap.study.upgrade.results._inputs", return_value=[]),
        mock.patch.object(
            merge, "keep_results", lambda folder: (read_json(folder / PENDING)["stages"], {})
        ),
    ):
        merge.upgrade_study(study.folder, None, dry_run=False)
    shown = capsys.readouterr().out
    assert f"their method has changed: {changed}\n" in shown
    kept = set(re.findall(r"train@(\w+)", shown))
    assert values["runs"].keys() - kept == set(changed.split(", "))
    assert outdated_runs(study.folder, [0, 3, 0]) == []
