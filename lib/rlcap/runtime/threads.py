"""How many threads a stage computes on.

Their number decides how sums round, and so changes the weights as a seed would. It therefore
follows from the machine alone, never from the command that runs the stage or from what runs beside.
"""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

CGROUP = Path("/sys/fs/cgroup")  # a container's limits


def stage_threads(is_pretrained: bool = False) -> int:
    """A pretrained network can use all cores. Ours gain less from each further one, so they take
    the square root, and as many stages fit side by side. A Slurm job has asked for its own."""
    for name in ("OMP_NUM_THREADS", "SLURM_CPUS_ON_NODE"):
        if (asked := os.environ.get(name, "").partition(",")[0]).isdecimal() and int(asked):
            return int(asked)
    return cores() if is_pretrained else math.isqrt(cores())


def cores() -> int:
    """Those that this process may use. A core's second hardware thread adds little."""
    count = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if sys.platform == "linux":
        count = min(count, len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # no limit
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        count = min(count, math.ceil(quota / period))
    return count
