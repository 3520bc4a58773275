"""Two entrywise functions, with quicker kernels for a CPU than PyTorch's."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlcap.runtime.device import is_host

LEVELS = 1 << 16


def tanh(values: Tensor) -> Tensor:
    """2σ(2x) - 1, where its three further steps need no backward pass."""
    if values.requires_grad or not is_host(values.device):
        return values.tanh()
    return (2 * values).sigmoid_().mul_(2).sub_(1)


class Dropout(nn.Dropout):
    """On a CPU, one random number decides four entries. The rate is rounded to 16 bits."""

    spared = 0  # the last rows of every input, which pass as they are
    _steps = 0
    _stock: dict[torch.Size, list[Tensor]]

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p > 0):
            return input
        if is_host(input.device):
            return input * self.spare(self._draw(input))
        if not (self.spared or self._steps):
            return functional.dropout(input, self.p)
        stock = self._stock.setdefault(input.shape, []) if self._steps else []
        if not stock:
            masks = functional.dropout(input.new_ones(self._steps or 1, *input.shape), self.p)
            stock += self.spare(masks.transpose(0, 1)).unbind(1)
        return input * stock.pop()

    @contextmanager
    def stocked(self, steps: int) -> Iterator[None]:
        """Off the host, draw the masks of a time loop in one launch."""
        self._steps, self._stock = steps, {}
        try:
            yield
        finally:
            self._steps, self._stock = 0, {}

    def spare(self, mask: Tensor) -> Tensor:
        if self.spared:
            mask[-self.spared :].fill_(1)
        return mask

    def _draw(self, input: Tensor) -> Tensor:
        dropped = min(round(self.p * LEVELS), LEVELS - 1)
        bits = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        kept = (draws >= dropped - LEVELS // 2).view(torch.uint8)
        return kept.to(input.dtype).mul_(LEVELS / (LEVELS - dropped))
