"""The table of step times. Nothing here depends on how long anything takes."""

import subprocess
import sys

import pytest
import torch

import launches
import steps
import workload
from rlcap.training import graphs
from support.study import PROJECT


@pytest.fixture
def data(tmp_path, monkeypatch):
    def six_steps(step, device):
        for _ in range(6):
            step()
        return 0.002

    monkeypatch.setattr(steps, "seconds_a_step", six_steps)
    monkeypatch.setattr(steps, "BATCHES", (2, 3))
    monkeypatch.setattr(workload, "MAX_LENGTH", 4)
    return workload.dataset(tmp_path, launches.SIZE, 6, torch.device("cpu"))


@pytest.mark.slow
def test_every_step_is_timed_with_and_without_its_replay(data, gpu_path, capsys):
    steps.show(steps.rows(data, launches.NARROW))
    heading, _, *rows = capsys.readouterr().out.strip().splitlines()
    assert heading == "| Step, ms | Batch 2 | Batch 3 | Batch 2, not replayed |"
    assert rows == [f"| {step} | 2.0 | 2.0 | 2.0 |" for step in steps.STEPS]


def test_an_ordinary_step_does_not_pass_for_a_replay(data, gpu_path, monkeypatch):
    monkeypatch.setattr(graphs, "record", lambda _: 1 / 0)
    assert steps.milliseconds("Ren's policy", data, launches.NARROW, 2, replayed=True) is None


@pytest.mark.parametrize(("step", "log"), [("S3, A2's turn", "a2_"), ("S3, A1's turn", "a1_")])
def test_each_row_of_s3_times_its_own_agent(data, monkeypatch, step, log):
    names = []
    monkeypatch.setattr(steps, "seconds_a_step", lambda take, _: names.extend(take().names) or 1)
    steps.milliseconds(step, data, launches.NARROW, 2, replayed=False)
    assert {name[:3] for name in names if name.endswith("reward")} == {log}


def test_it_needs_no_dvc():
    code = "import sys; sys.modules.update(dvc=None, pycocoevalcap=None, ruamel=None); import steps"
    subprocess.run([sys.executable, "-c", code], cwd=PROJECT / "benchmarks", check=True)
