"""The benchmark's reports. Nothing here depends on how long anything takes."""

import json
import subprocess
import sys

import pytest
import torch

import contests
import workload
from rlcap.training.rollout import rollout
from support import tiny
from support.study import PROJECT

WITHOUT_DVC = """
import runpy, sys
sys.modules.update(dvc=None, pycocoevalcap=None, ruamel=None)
sys.path.insert(0, "benchmarks")
runpy.run_path("benchmarks/run.py", run_name="__main__")
"""


@pytest.mark.slow
def test_the_quick_run_gives_four_speed_ups_and_needs_no_dvc():
    command = [sys.executable, "-c", WITHOUT_DVC, "--quick", "--json", "--rounds", "1"]
    result = json.loads(subprocess.check_output(command, cwd=PROJECT))
    for name in ("xe", "scst", "beam", "reward"):
        seconds = result["seconds"]["small"][name]
        assert result[name] == seconds["twin"] / seconds["rlcap"]


@pytest.mark.parametrize("architecture", ["lstm", "updown", "cascaded"])
def test_sampled_captions_are_as_long_as_the_references(tmp_path, architecture):
    size = workload.SIZES["small"]
    data = workload.dataset(tmp_path, size, 40, torch.device("cpu"))
    policy = workload.policy(
        tiny.settings(architecture, 256, 64, attention_size=32), size.words, data.device
    )
    policy.set_dropout(0.5, 0)
    batch = data.batch(contests.photos_at(data, 40, 0))
    sample = rollout(policy, policy.encode(batch.features), batch.photo, workload.MAX_LENGTH)
    assert 0.94 < sample.tokens.count_nonzero() / batch.tokens.count_nonzero() < 1.06
