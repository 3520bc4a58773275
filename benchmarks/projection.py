"""The hours of S1, S2 and S3 under the `coco` preset, from a few real steps of each."""

import math
from dataclasses import replace
from statistics import fmean

import torch

import contests
import workload
from rlcap.data.batches import Dataset
from rlcap.decoding.search import Search
from rlcap.settings.runs import RUNS, PolicyRun, Run
from rlcap.study.recipes import Preset
from this_clone import PROJECT
from timing import interleaved
from workload import COCO_TRAIN, COCO_VAL, MAX_LENGTH

STAGES = ("ca_s1", "ca_s2", "ca_s3")


def coco_run(name: str) -> Run:
    return RUNS.choose(Preset("coco", PROJECT / "presets").values["runs"][name])


def project(data: Dataset, rounds: int, batch_size: int | None) -> dict[str, dict[str, float]]:
    """Steps and validation. Starting up and writing checkpoints are left out."""
    network = coco_run(STAGES[0]).new_network
    assert network is not None
    policy = workload.policy(network, len(data.vocabulary.words), data.device)
    stages = {}
    for name in STAGES:
        run = coco_run(name)
        run = replace(run, lr=contests.STILL, batch_size=batch_size or run.batch_size)
        # Midway, scheduled sampling is at its mean. Two epochs hold a turn of each of S3's agents.
        epochs = (run.epochs // 2 - 1, run.epochs // 2)
        jobs = {str(epoch): contests.train_step(policy, run, data, epoch) for epoch in epochs}
        step = fmean(interleaved(jobs, rounds, data.device).values())
        assert isinstance(run, PolicyRun)
        validation = _search_seconds(Search(run.validation, MAX_LENGTH, policy.eval()), data)
        seconds = run.epochs * math.ceil(COCO_TRAIN / run.batch_size) * step
        seconds += (run.epochs + 1) * COCO_VAL * validation
        stages[name] = {"step": step, "batch_size": run.batch_size, "hours": seconds / 3600}
    return stages


def _search_seconds(search: Search, data: Dataset) -> float:
    """For one photo."""
    features = data.features(torch.arange(len(data)))
    return interleaved({"all": lambda _: search(features)}, 1, data.device)["all"] / len(data)
