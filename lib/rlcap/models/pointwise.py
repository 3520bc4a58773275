"""Two entrywise functions for which PyTorch's CPU kernels are slow."""

import torch
from torch import Tensor, nn

LEVELS = 1 << 16


def tanh(values: Tensor) -> Tensor:
    """2σ(2x) - 1, where its three further steps need no backward pass."""
    if values.requires_grad or not values.is_cpu:
        return values.tanh()
    return (2 * values).sigmoid_().mul_(2).sub_(1)


class Dropout(nn.Dropout):
    """On a CPU, one random number decides four entries. The rate is rounded to 16 bits."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p > 0 and input.is_cpu):
            return super().forward(input)
        dropped = min(round(self.p * LEVELS), LEVELS - 1)
        bits = torch.empty((input.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        kept = (draws >= dropped - LEVELS // 2).view(torch.uint8)
        return input * kept.to(input.dtype).mul_(LEVELS / (LEVELS - dropped))
