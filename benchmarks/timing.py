"""Time several ways of doing one job, in turns, so that a busy moment slows them all."""

import platform
import statistics
import time
from collections.abc import Callable, Mapping

import torch

from rlcap.device import product_type

Job = Callable[[int], object]  # it is told the round, which picks its batch


def interleaved(jobs: Mapping[str, Job], rounds: int, device: torch.device) -> dict[str, float]:
    """Each job's median seconds. A first round warms up, and does not count."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for turn in range(rounds + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job(turn)
            if device.type == "cuda":
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def hardware(device: torch.device) -> dict[str, str | int]:
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        name = f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}"
    return {
        "device": name,
        "threads": torch.get_num_threads(),
        "products": str(product_type(device)).removeprefix("torch."),
        "torch": str(torch.__version__),
    }
