"""Where tensors live. That belongs to the machine, not the study, so it is not a parameter."""

import ctypes
import os
import platform
from functools import cache

import torch

from rlcap.errors import UserError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def choose_device() -> torch.device:
    """The device of a process that is all rlcap's, which is also set up for speed."""
    # Saturated gates and Adam's idle moments breed denormal numbers, on which a CPU crawls.
    torch.set_flush_denormal(True)
    _keep_freed_memory()
    device = find_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def find_device(wanted: torch.device | str | None = None) -> torch.device:
    """`wanted`, else `RLCAP_DEVICE`, else this process's CUDA GPU if there is one, else the CPU."""
    default = "cuda" if torch.cuda.is_available() else "cpu"
    name = str(wanted or os.environ.get("RLCAP_DEVICE") or default)
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # torchrun's number for this process
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"cannot use the device {name} (see RLCAP_DEVICE): {cause}") from None


def is_host(device: torch.device) -> bool:
    """Whether Python can look at values for free. Anywhere else, a look drains the work queue."""
    return device.type == "cpu"


def product_type(device: torch.device) -> torch.dtype:
    """The precision of matrix products. Weights, states, softmax and losses stay in float32."""
    name = os.environ.get("RLCAP_PRECISION") or _default_precision(device)
    if name not in PRECISIONS:
        raise UserError(f"RLCAP_PRECISION={name}: expected {' or '.join(PRECISIONS)}")
    return PRECISIONS[name]


@cache
def _default_precision(device: torch.device) -> str:
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if native else "float32"


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
