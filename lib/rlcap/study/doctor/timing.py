"""Short timings. A GPU gets work of the full size; a CPU only as much as it does in a moment."""

import time
from collections.abc import Callable
from functools import partial

import torch

from rlcap.runtime.device import is_host

HOST = torch.device("cpu")
MOMENT = 0.5  # seconds
STEPS_ON_A_CPU = 1, 6  # to warm up, and the most that are timed
STEPS_ON_A_GPU = 8, 20  # the first ones capture its graphs


def timed(work: Callable[[], object], device: torch.device) -> float:
    def now() -> float:
        if not is_host(device):
            torch.accelerator.synchronize(device)
        return time.perf_counter()

    start = now()
    work()
    return now() - start


def seconds_a_step(step: Callable[[], object], device: torch.device) -> float:
    """`step` is called at most `sum(STEPS_ON_A_GPU)` times."""

    def mean(steps: int) -> float:
        return timed(lambda: [step() for _ in range(steps)], device) / steps

    if not is_host(device):
        return [mean(steps) for steps in STEPS_ON_A_GPU][-1]
    warm_up, most = STEPS_ON_A_CPU
    mean(warm_up)
    first = mean(1)
    more = min(most - 1, int(MOMENT / first))
    return (first + more * mean(more)) / (1 + more) if more else first


def seconds_a_photo(work: Callable[[int], object], at_once: int, device: torch.device) -> float:
    """`work` takes a number of photos, of which the real stage gives it `at_once`."""
    few = max(1, at_once // 16) if is_host(device) else at_once
    seconds = timed(partial(work, few), device) / few
    if is_host(device) and seconds * few > MOMENT:
        return seconds
    more = min(at_once, int(2 * MOMENT / seconds)) if is_host(device) else at_once
    return timed(partial(work, more), device) / more
