"""SIGKILL in the middle of a stage. tests/encoders does the same to feature extraction."""

import re
import shutil
import subprocess
import time

import pytest

from support.study import TINY_DEMO, Study

pytestmark = pytest.mark.xdist_group("kill")  # one worker, so that the study is built once

CHANGES = ("epochs=2", "batch_size=2", "dropout=0.2", "average=0.9", "lr=0.01")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    changes = [f"runs.{run}.{key}" for run in ("ca_s1", "ca_s2") for key in CHANGES]
    study = Study(tmp_path_factory.mktemp("study") / "mes études", "demo", *TINY_DEMO, *changes)
    keep_the_last_epoch(study)
    study.environment["RLCAP_CHECKPOINT_SECONDS"] = "0"
    study.repro("train@ca_s2")
    return study


def keep_the_last_epoch(study):
    """At this size validation is luck, and a run that keeps its first weights proves nothing."""
    loop = study.folder / "lib/rlcap/training/loop.py"
    text = loop.read_text(encoding="utf-8")
    loop.write_text(text.replace("if epoch == 0 or ", "if True or "), encoding="utf-8")


def kill_after_a_checkpoint(study, name):
    command = ["python", "stages/train.py", name]
    with subprocess.Popen(command, cwd=study.folder, env=study.environment) as process:
        while process.poll() is None and not list(study.folder.glob(".scratch/training/[!.]*")):
            time.sleep(0.01)
        process.kill()


@pytest.mark.parametrize("name", ["ca_s1", "ca_s2"])
def test_a_killed_run_resumes_and_gives_the_same_weights(study, name):
    outputs = [f"models/{name}/weights.safetensors", f"reports/curves/{name}.csv"]
    unbroken = [(study.folder / path).read_bytes() for path in outputs]
    assert study.json(f"reports/training/{name}.json")["best_step"] == 60
    shutil.rmtree(study.folder / "models" / name)

    kill_after_a_checkpoint(study, name)
    assert not (study.folder / "models" / name).exists()

    done = study.run("dvc", "repro", "--force", "--single-item", f"train@{name}")
    assert 0 < int(re.search(r"resuming at step (\d+)", done.stderr)[1]) < 60
    assert [(study.folder / path).read_bytes() for path in outputs] == unbroken
    assert not list(study.folder.glob(".scratch/training/*"))


def test_a_checkpoint_of_other_inputs_is_not_resumed(study):
    study.environment["RLCAP_CHECKPOINT_SECONDS"] = "60"
    kill_after_a_checkpoint(study, "ca_s2")
    edits = {
        "params.yaml": ("samples: 5", "samples: 2"),
        "models/ca_s1/model.json": ('"beam": 3', '"beam": 2'),
        "lib/rlcap/training/self_critical.py": ("# (captions,)", "# one each"),
    }
    for name, (old, new) in edits.items():
        path = study.folder / name
        text = path.read_text(encoding="utf-8")
        path.unlink()  # it may be a read-only link into DVC's cache
        path.write_text(text.replace(old, new), encoding="utf-8")
        assert "resuming" not in study.stage("train", "ca_s2").stderr, name
        path.write_text(text, encoding="utf-8")
    assert "resuming" in study.stage("train", "ca_s2").stderr
