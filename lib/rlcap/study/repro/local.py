"""Stages on this machine: how many at once, and the cores or the GPU that each one gets."""

import atexit
import math
import os
import re
import runpy
import shutil
import subprocess
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from rlcap.settings.params import PARAMS, read_yaml
from rlcap.study.repro.task import Task, in_shell, shielded, start

MEMORY_FOR_A_JOB, WITH_A_PRETRAINED_POLICY = 3 * 2**30, 7 * 2**30
CGROUP = Path("/sys/fs/cgroup")  # a container's limits
FORKED = re.compile(r"python (stages/(?:features|train|evaluate|report)\.py(?: [\w.-]+)?)")


class Local:
    def __init__(self, jobs: int | None, names: Collection[str]) -> None:
        """`names` are those of the stages that may run."""
        device = os.environ.get("RLCAP_DEVICE", "")
        shared_out = bool(os.environ.get("RLCAP_TORCHRUN"))  # each stage takes all that there is
        self._gpus = visible_gpus() if device in ("", "cuda") and not shared_out else []
        on_cpu = device in ("", "cpu") and not shared_out and not self._gpus
        self.jobs = jobs or len(self._gpus) or (jobs_for_cpu() if on_cpu else 1)
        self.threads = int(os.environ.get("OMP_NUM_THREADS") or max(1, cores() // self.jobs))
        self._forks = on_cpu and sys.platform == "linux" and any("@" in name for name in names)
        self._holders: list[tuple[BaseProcess, str]] = []

    def __str__(self) -> str:
        if self._gpus:
            return f"{self.jobs} at a time, on {len(self._gpus)} GPU{'s' * (len(self._gpus) > 1)}"
        return f"{self.jobs} at a time, on {self.threads} thread{'s' * (self.threads > 1)} each"

    def start(self, task: Task, alone: bool) -> BaseProcess:
        """A stage beside which no other can run keeps all the cores."""
        environment = dict(task.environment)
        if not alone and self.jobs > 1:
            environment["OMP_NUM_THREADS"] = str(self.threads)
        if self._gpus:
            busy = [gpu for process, gpu in self._holders if process.is_alive()]
            environment["CUDA_VISIBLE_DEVICES"] = min(self._gpus, key=busy.count)
        task = replace(task, environment=environment)
        if self._forks:  # with the first stage, so that it is ready for the next
            forkserver.set_forkserver_preload([f"{__package__}.libraries", __name__])
            shielded(forkserver.ensure_running)
            if FORKED.fullmatch("\n".join(task.commands)):
                return start(task, _run_script, "forkserver")
        process = start(task, _run_in_shell)
        if self._gpus:
            self._holders.append((process, environment["CUDA_VISIBLE_DEVICES"]))
        return process

    def was_cut_short(self, status: int) -> bool:
        return False


def visible_gpus() -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` names them."""
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in named.split(",") if gpu not in ("", "-1", "NoDevFiles")]
    if shutil.which("nvidia-smi") is None:
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return re.findall(r"UUID: (MIG-\S+)\)", listing) or re.findall(r"UUID: (GPU-\S+)\)", listing)


def cores() -> int:
    """Those that this process may use. A core's second hardware thread adds little."""
    count = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if sys.platform == "linux":
        count = min(count, len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # no limit
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        count = min(count, math.ceil(quota / period))
    return count


def jobs_for_cpu() -> int:
    """By all the memory, not what is free just now: a stage's threads decide its last digits."""
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # no limit
        memory = min(memory, int((CGROUP / "memory.max").read_text()))
    each = MEMORY_FOR_A_JOB
    with suppress(OSError, AttributeError, KeyError, TypeError):  # any DVC project may be run
        if any(entry["kind"] == "tower" for entry in read_yaml(PARAMS)["features"].values()):
            each = WITH_A_PRETRAINED_POLICY
    return max(1, min(cores(), memory // each))


def _run_in_shell(task: Task) -> None:
    for command in task.commands:
        print(f"> {command}")
        if status := subprocess.run(in_shell(command)).returncode:
            sys.exit(status if status > 0 else 128 - status)


def _run_script(task: Task) -> None:
    """As `python` would, in a process that has the libraries already."""
    import torch

    (command,) = task.commands
    print(f"> {command}")
    if threads := task.environment.get("OMP_NUM_THREADS"):
        torch.set_num_threads(int(threads))
    for name in [name for name in sys.modules if name.partition(".")[0] == "rlcap"]:
        del sys.modules[name]  # the stage imports its own study's
    sys.argv = command.split()[1:]
    sys.path.insert(0, str(Path("stages").resolve()))
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(1)
    finally:
        atexit._run_exitfuncs()  # multiprocessing leaves without
