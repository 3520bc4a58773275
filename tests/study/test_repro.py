"""`rlcap repro` on stages that are lines of shell. What it leaves is held to `dvc repro`'s."""

import os
import signal
import subprocess
import time

import pytest

from rlcap.runtime import threads
from rlcap.study.repro import local
from support.study import stages_run, stages_started
from support.toy import Toy, eventually, launch, processes_in, stage

pytestmark = pytest.mark.slow

ODD = "it's $HOME; 100% é"
STAGES = {
    "head": stage("head -c 3 input > head", "head", "input"),
    "copy": {
        "foreach": ["a", "b"],
        "do": {
            **stage("mkdir ${item} && cat head params.yaml > ${item}/x", "${item}", "head"),
            "params": ["${item}"],
        },
    },
    "count": {
        "cmd": ["cat a/x b/x | wc -c > count.json", "echo $DVC_STAGE >> diary"],
        "deps": ["a", "b"],
        "outs": [{"diary": {"persist": True}}],
        "metrics": [{"count.json": {"cache": False}}],
    },
    "uncached": stage("cat source > plain", {"plain": {"cache": False}}, "source"),
}


def contents(toy):
    """All but Git's and DVC's working files: so also dvc.lock, the cache and the run cache."""
    paths = {str(p.relative_to(toy.folder)): p for p in toy.folder.rglob("*") if p.is_file()}
    return {
        name: sorted(path.read_bytes().split()) if name == ".gitignore" else path.read_bytes()
        for name, path in paths.items()
        if not name.startswith((".git/", ".dvc/tmp/", ".scratch/"))
    }


def test_it_runs_and_leaves_what_dvc_repro_does(tmp_path):
    ours, dvcs = both = [Toy(tmp_path / name, STAGES) for name in (ODD, "dvc")]

    def after(edits, *arguments):
        for toy in both:
            for name, text in edits.items():
                toy.write(name, text)
        ran = set(ours.build("--jobs", 2, *arguments))
        assert ran == set(stages_run(dvcs.run("dvc", "repro", *arguments)))
        assert contents(ours) == contents(dvcs)
        return ran

    for toy in both:
        toy.write("source", "tracked")
        toy.run("dvc", "add", "source")
    first = {"input": "one", "params.yaml": "a: 1e-4\nb: [no, é]\n"}
    assert after(first, "copy") == {"head", "copy@a", "copy@b"}
    assert after({"input": "one more"}) == {"head", "count", "uncached"}  # head is the same
    assert after({"input": "two"}) == {"head", "copy@a", "copy@b", "count"}
    assert after({"input": "one"}) == {"count"}  # the others come from the run cache
    assert ours.run("dvc", "status", "--json").stdout.strip() == "{}"
    for toy in both:
        toy.edit("dvc.yaml", "  head:\n", "  head:\n    frozen: true\n")
        (toy.folder / "source").unlink()
    assert after({"input": "six", "source": "edited"}) == {"uncached"}
    assert after({}, "--force", "copy@b") == {"copy@b"}


def meeting(name, other, variable):
    """It ends only if the other runs at the same time."""
    wait = f"timeout 60 sh -c 'until [ -e {other}.here ]; do sleep 0.02; done'"
    return stage(f"touch {name}.here; {wait} && echo ${variable} > {name}", name, "first")


@pytest.mark.parametrize(
    ("environment", "variable", "expected"),
    [
        ({"RLCAP_DEVICE": "", "CUDA_VISIBLE_DEVICES": "3,5"}, "CUDA_VISIBLE_DEVICES", "335"),
        ({"OMP_NUM_THREADS": "999"}, "OMP_WAIT_POLICY", "PASSIVE" * 3),
    ],
)
def test_stages_run_side_by_side_each_with_its_share(tmp_path, environment, variable, expected):
    stages = {"first": stage(f"echo ${variable} > first", "first")}
    toy = Toy(tmp_path, stages | {a: meeting(a, b, variable) for a, b in ("ab", "ba")})
    toy.environment |= environment
    toy.build(*["--jobs=2"] * (variable == "OMP_WAIT_POLICY"))
    assert "".join(toy.read(name).strip() for name in ("first", "a", "b")) == expected


def test_long_chains_start_first_and_a_model_is_scored_at_once(tmp_path):
    needs = {"short": (), "s1": (), "s2": ("s1",), "s3": ("s2",)}
    score = (
        "mkdir -p reports/validation; echo '{\"cider\": 1.25}' > reports/validation/${item}.json"
    )
    stages = {name: stage(f"echo x > {name}", name, *deps) for name, deps in needs.items()}
    scoring = stage(score, "reports/validation/${item}.json", "${item}")
    toy = Toy(tmp_path, stages | {"evaluate": {"foreach": ["s1"], "do": scoring}})
    done = toy.run("rlcap", "repro", "--jobs=1")
    assert stages_started(done)[:3] == ["s1", "evaluate@s1", "s2"]
    assert "[3 left] evaluate@s1: done" in done.stdout and "cider 1.250" in done.stdout


def test_a_failure_gives_its_message_and_log_and_the_next_run_goes_on(tmp_path):
    stages = {
        "bad": stage("cat missing > bad", "bad"),
        "later": stage("cp bad later", "later", "bad"),
        "idle": stage("true", "never"),
        "good": stage("echo warning: mind this >&2; echo x > good", "good"),
    }
    toy = Toy(tmp_path, stages)
    done = toy.run("rlcap", "repro", "--jobs=1", succeeds=False)
    assert stages_started(done) == ["bad"]
    assert "missing: No such file" in done.stderr and ".scratch/logs/bad.log" in done.stderr
    assert "missing: No such file" in toy.read(".scratch/logs/bad.log")

    done = toy.run("rlcap", "repro", "--keep-going", succeeds=False)
    assert "idle: output 'never' does not exist" in done.stderr
    assert "good: warning: mind this" in done.stderr
    toy.write("missing", "found")
    assert toy.build("later", "good") == ["bad", "later"]
    assert "did you mean later" in toy.run("rlcap", "repro", "latter", succeeds=False).stderr


def test_an_output_that_git_tracks_is_refused_before_its_stage_runs(tmp_path):
    toy = Toy(tmp_path, {"copy": stage("cp input copy", "copy", "input")})
    toy.write("input", "first")
    toy.build()
    toy.run("git", "add", "--force", "copy")
    toy.write("input", "second")
    done = toy.run("rlcap", "repro", succeeds=False)
    assert "'copy' is already tracked" in done.stderr
    assert not stages_started(done) and toy.read("copy") == "first"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_leaves_no_process_and_loses_no_finished_stage(tmp_path, number):
    stages = {
        "quick": stage("cp input quick", "quick", "input"),
        "slow": stage("[ -e began ] || { touch began; sleep 600 & wait; }; date > slow", "slow"),
    }
    stages["slow"]["deps"] = ["quick"]
    toy = Toy(tmp_path, stages)
    toy.write("input", "x")
    with launch(toy) as run:
        eventually((tmp_path / "began").exists)
        if number == signal.SIGINT:
            second = toy.run("rlcap", "repro", succeeds=False)
            assert "another DVC process is running" in second.stderr
        os.killpg(run.pid, number)
        output = run.communicate(timeout=60)[0]
    if number == signal.SIGINT:
        assert run.returncode == 130 and "run the same command again" in output
        assert "quick:" in toy.read("dvc.lock")
    assert "Traceback" not in output
    eventually(lambda: not processes_in(tmp_path), 30)
    assert toy.build() == ["slow"]
    assert "quick:" in toy.read("dvc.lock")


def test_a_stage_that_ends_as_the_run_is_stopped_is_recorded(tmp_path):
    """The run is frozen meanwhile, as if it were hashing another stage's output."""
    command = "touch began; until [ -e go ]; do sleep 0.05; done; date > model"
    toy = Toy(tmp_path, {"last": stage(command, "model")})
    with launch(toy) as run:
        eventually((tmp_path / "began").exists)
        os.kill(run.pid, signal.SIGSTOP)
        (tmp_path / "go").touch()
        eventually((tmp_path / "model").exists)
        time.sleep(1)
        os.kill(run.pid, signal.SIGINT)
        os.kill(run.pid, signal.SIGCONT)
        run.communicate(timeout=60)
    assert toy.build() == []


def test_an_edit_after_a_stage_has_read_its_input_is_not_filed_with_its_result(tmp_path):
    toy = Toy(tmp_path, {"copy": stage("cp input output; echo new > input", "output", "input")})
    toy.write("input", "old\n")
    assert toy.build() == toy.build() == ["copy"] and toy.read("output") == "new\n"


FULL_DISK = """
mount -t tmpfs -o size=4m tmpfs disk && cd disk || exit 99
for blocks in 2 3; do
  cp -a ../toy $blocks && cd $blocks && echo $blocks > input
  head -c $((blocks * 4096)) /dev/zero > ../spare; cat /dev/zero > ../rest; rm ../spare
  $1 repro && exit 1
  rm ../rest
  $2 repro && cmp input output && cd .. || exit 2
done
"""


@pytest.mark.parametrize(("first", "then"), [("rlcap", "dvc"), ("dvc", "rlcap")])
def test_a_start_on_a_full_disk_blocks_no_later_run(tmp_path, first, then):
    names = [f"dependency_{n}" for n in range(60)]  # DVC's list of them takes several blocks
    toy = Toy(tmp_path / "toy", {"copy": stage("cp input output", "output", "input", *names)})
    for name in names:
        toy.write(name, "")
    (tmp_path / "disk").mkdir()
    if subprocess.run(
        ["unshare", "-rm", "mount", "-t", "tmpfs", "x", tmp_path / "disk"]
    ).returncode:
        pytest.skip("a small disk cannot be mounted here")
    toy.folder = tmp_path
    toy.run("unshare", "-rm", "sh", "-c", FULL_DISK, "sh", first, then)


def test_the_default_jobs_keep_within_the_affinity_and_a_containers_limits(tmp_path, monkeypatch):
    for module in (local, threads):
        monkeypatch.setattr(module, "CGROUP", tmp_path)
    for name in ("OMP_NUM_THREADS", "SLURM_CPUS_ON_NODE", "RLCAP_TORCHRUN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("RLCAP_DEVICE", "cpu")
    monkeypatch.chdir(tmp_path)

    def shares(jobs=None):
        place = local.Local(jobs, ())
        return place.jobs, place.threads

    monkeypatch.setattr(local.psutil, "cpu_count", lambda logical: 64)
    monkeypatch.setattr(local.os, "sched_getaffinity", lambda _: set(range(8)))
    (tmp_path / "cpu.max").write_text("max 100000\n")
    (tmp_path / "memory.max").write_text(f"{7 * 2**30}\n")
    assert [shares(), shares(1), shares(8)] == [(2, 2), (1, 2), (8, 2)]
    (tmp_path / "cpu.max").write_text("350000 100000\n")
    assert threads.cores() == 4
    (tmp_path / "params.yaml").write_text("features: {mine: {kind: tower}}")
    assert shares() == (1, 4)


def test_gpus_are_told_apart_by_their_ids(monkeypatch):
    listing = "GPU 0: NVIDIA H100 (UUID: GPU-0a-1)\nGPU 1: NVIDIA H100 (UUID: GPU-0b-2)\n"
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(local.shutil, "which", lambda name: name)
    answer = subprocess.CompletedProcess([], 0, listing)
    monkeypatch.setattr(local.subprocess, "run", lambda *_, **__: answer)
    assert local.visible_gpus() == ["GPU-0a-1", "GPU-0b-2"]
