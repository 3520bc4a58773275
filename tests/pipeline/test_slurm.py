"""`rlcap repro --slurm` on a real Slurm."""

import os
import re
import signal

import pytest

from support.slurm import private_cluster
from support.study import TINY_DEMO, Study
from support.toy import Toy, eventually, launch, stage

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("slurm")]


@pytest.fixture(scope="module")
def cluster():
    with private_cluster() as cluster:
        yield cluster


def toy_on(cluster, folder, stages):
    toy = Toy(folder / "it's 100%j é", stages)
    toy.environment |= cluster.environment
    return toy


def test_a_killed_job_resumes_from_its_checkpoint_and_gives_the_same_weights(cluster, tmp_path):
    study = Study(tmp_path, "demo", *TINY_DEMO, "runs.sl.epochs=12")
    study.environment |= cluster.environment | {"OMP_NUM_THREADS": "1"}
    study.environment["RLCAP_CHECKPOINT_SECONDS"] = "0"
    study.build("train@sl")
    weights = tmp_path / "models/sl/weights.safetensors"
    unbroken = weights.read_bytes()
    assert study.json("reports/training/sl.json")["best_step"] > 0

    study.edit("stages/train.py", "Train one", "Train just one")  # so that it runs again
    log = tmp_path / ".scratch/logs/train@sl.log"
    log.write_text("")
    with launch(study, "--slurm", "train@sl") as run:
        eventually(lambda: "epoch 2:" in log.read_text())
        cluster.ask("scancel", "--full", "--signal=KILL", *cluster.jobs())
        output = run.communicate(timeout=300)[0]
    assert run.returncode == 0 and "cut short" in output, output
    assert int(re.search(r"resuming at step (\d+)", log.read_text())[1]) > 0
    assert weights.read_bytes() == unbroken
    assert study.run("dvc", "status", "--json", "train@sl").stdout.strip() == "{}"


def test_jobs_spread_over_the_nodes_with_their_options_and_outlast_preemption(cluster, tmp_path):
    note = "echo $SLURMD_NODENAME $SLURM_JOB_PARTITION"
    hold = "{0} >> {1}.tries; [ $(wc -l < {1}.tries) = 2 ] || sleep 600; {0} > {1}"
    stages = {name: stage(hold.format(note, name), name) for name in "ab"}
    stages["last"] = stage(f"{note} > last", "last", "a", "b")
    toy = toy_on(cluster, tmp_path, stages)
    with launch(toy, "--slurm", "--sbatch", "time=5", "--sbatch", "l*:partition=urgent") as run:
        eventually(lambda: len(list(toy.folder.glob("*.tries"))) == 2)
        assert cluster.ask("squeue", "--noheader", "--format=%l") == ["5:00"] * 2
        cluster.ask("sbatch", "--partition=urgent", "--nodes=2", "-o/dev/null", "--wrap=true")
        output = run.communicate(timeout=300)[0]
    assert run.returncode == 0 and output.count("PREEMPTED") == 2, output
    assert {toy.read(f"{name}.tries").split()[0] for name in "ab"} == {"one", "two"}
    assert [toy.read(name).split()[1] for name in ("a", "last")] == ["usual", "urgent"]


def test_a_stage_that_fails_or_is_refused_is_not_submitted_again(cluster, tmp_path):
    toy = toy_on(cluster, tmp_path, {"bad": stage("echo x >> tries; cat missing > bad", "bad")})
    errors = toy.run("rlcap", "repro", "--slurm", succeeds=False).stderr
    assert "missing: No such file" in errors and toy.read("tries") == "x\n"
    for option, cause in (("partition=none", "invalid partition"), ("bed:time=1", "no stage bed")):
        assert (
            cause in toy.run("rlcap", "repro", "--slurm", "--sbatch", option, succeeds=False).stderr
        )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_job(cluster, tmp_path, number):
    toy = toy_on(cluster, tmp_path, {"slow": stage("touch began; sleep 600", "slow")})
    with launch(toy, "--slurm") as run:
        eventually((toy.folder / "began").exists)
        assert cluster.jobs()
        os.killpg(run.pid, number)
        assert "Traceback" not in run.communicate(timeout=60)[0]
    eventually(lambda: not cluster.jobs(), 60)
