"""Several processes on one stage, under torchrun. Without it, all of this is a group of one."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from rlcap.errors import UserError

T = TypeVar("T")

PATIENCE = timedelta(hours=12)  # a process may finish its share of the photos long before another


def relaunch() -> None:
    """If `RLCAP_TORCHRUN` holds torchrun's arguments, run this script under it, and exit."""
    text = os.environ.get("RLCAP_TORCHRUN")
    if not text or "WORLD_SIZE" in os.environ:
        return
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # DDP's advice does not apply here
    try:
        run.run(run.parse_args([*shlex.split(text), *sys.argv]))
    except ChildFailedError as error:
        number, failure = error.get_first_failure()
        raise UserError(f"process {number} ended with status {failure.exitcode}") from None
    except SignalException as error:
        sys.exit(128 + error.sigval)
    except (ValueError, dist.DistError) as error:
        raise UserError(f"RLCAP_TORCHRUN={text}: {str(error).splitlines()[0]}") from None
    sys.exit()


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Join the other processes that torchrun started, if there are any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=PATIENCE)
    try:
        yield
    finally:
        dist.destroy_process_group()


def size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


def is_first() -> bool:
    """The first process alone reports and writes. This also holds outside `process_group`."""
    return "WORLD_SIZE" not in os.environ or os.environ.get("RANK", "0") == "0"


def share(items: Sequence[T] | Tensor) -> Any:
    """This process's slice. In order of rank, the slices make up `items`."""
    return items[len(items) * rank() // size() : len(items) * (rank() + 1) // size()]


def gather(value: T) -> list[T]:
    """Every process's `value`, in order of rank. It returns once all have called it."""
    values = [value] * size()
    if size() > 1:
        try:
            dist.all_gather_object(values, value)
        except RuntimeError:
            raise UserError(f"process {rank()}: another process has stopped") from None
    return values


def total(values: Tensor) -> Tensor:
    """The sum over all processes, without a gradient."""
    values = values.detach()
    if size() > 1:
        values = values.clone()
        dist.all_reduce(values)
    return values
