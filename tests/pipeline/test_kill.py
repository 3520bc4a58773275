"""SIGKILL in the middle of a stage. tests/encoders does the same to feature extraction."""

import re
import shutil
import subprocess
import time

import pytest

from support.study import TINY_DEMO, Study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    changes = [f"runs.{run}.{key}" for run in ("ca_s1", "ca_s2") for key in CHANGES]
    study = Study(tmp_path_factory.mktemp("study"), "demo", *TINY_DEMO, *changes)
    study.environment["RLCAP_CHECKPOINT_SECONDS"] = "0"
    study.repro("train@ca_s2")
    return study


CHANGES = ("epochs=2", "batch_size=2", "dropout=0.2", "average=0.9", "lr=0.01")


@pytest.mark.parametrize("name", ["ca_s1", "ca_s2"])
def test_a_killed_run_resumes_and_gives_the_same_weights(study, name):
    outputs = [f"models/{name}/weights.safetensors", f"reports/curves/{name}.csv"]
    unbroken = [(study.folder / path).read_bytes() for path in outputs]
    assert study.json(f"reports/training/{name}.json")["helped"]
    shutil.rmtree(study.folder / "models" / name)

    command = ["python", "stages/train.py", name]
    with subprocess.Popen(command, cwd=study.folder, env=study.environment) as process:
        while process.poll() is None and not list(study.folder.glob(".scratch/training/[!.]*")):
            time.sleep(0.01)
        process.kill()
    assert not (study.folder / "models" / name).exists()

    done = study.run("dvc", "repro", "--force", "--single-item", f"train@{name}")
    assert 0 < int(re.search(r"resuming at step (\d+)", done.stderr)[1]) < 60
    assert [(study.folder / path).read_bytes() for path in outputs] == unbroken
    assert not list(study.folder.glob(".scratch/training/*"))
