"""The precision of matrix products. It is float32, except in the steps of a run that asks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import torch

from rlcap.settings.base import Precision

_PRODUCTS = ContextVar("products", default=torch.float32)
# Each of these may round float32 more coarsely. cuDNN does by default, to TF32.
_BACKENDS: tuple[Any, ...] = (
    *(getattr(torch.backends.cudnn, kind) for kind in ("conv", "rnn")),
    *(getattr(torch.backends.mkldnn, kind) for kind in ("conv", "rnn", "matmul")),
    torch.backends.cuda.matmul,
)


def matmul_dtype() -> torch.dtype:
    """Of linear layers. Weights, states, softmax and losses stay in float32."""
    return _PRODUCTS.get()


@contextmanager
def computing_in(precision: Precision) -> Iterator[None]:
    """Whatever the program around has set PyTorch to. Its settings are put back afterwards."""
    with ExitStack() as restore:
        restore.callback(_PRODUCTS.reset, _PRODUCTS.set(getattr(torch, precision)))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                restore.enter_context(torch.autocast(device, enabled=False))
        for backend in _BACKENDS:
            if backend.fp32_precision not in ("ieee", "none"):
                restore.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
                backend.fp32_precision = "ieee"
        yield
