"""Where tensors live. That belongs to the machine, not the study, so it is not a parameter."""

import os

import torch

from rlcap.errors import UserError


def choose_device() -> torch.device:
    """`RLCAP_DEVICE` if set, else a CUDA GPU if there is one, else the CPU."""
    # Saturated gates and Adam's idle moments breed denormal numbers, on which a CPU crawls.
    torch.set_flush_denormal(True)
    name = os.environ.get("RLCAP_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"RLCAP_DEVICE={name}: {str(error).splitlines()[0]}") from None
