"""How an agent picks an action from its distribution."""

from enum import Enum

import torch
from torch import Tensor


class Choice(Enum):
    SAMPLE = "sample"
    GREEDY = "greedy"


Mode = Choice | Tensor  # a tensor forces the actions that it holds


@torch.no_grad()
def choose(log_probs: Tensor, mode: Mode) -> Tensor:
    """One action for each row of `log_probs`, (rows, actions)."""
    if isinstance(mode, Tensor):
        return mode
    if mode is Choice.GREEDY:
        return log_probs.max(dim=1).indices
    # Inverting the cumulative sum takes one random number a row; multinomial takes one an action.
    cumulative = log_probs.exp().cumsum_(dim=1)
    threshold = torch.rand_like(cumulative[:, -1:]) * cumulative[:, -1:]
    action = torch.searchsorted(cumulative, threshold, right=True).squeeze(1)
    return action.clamp_(max=log_probs.size(1) - 1)


def mode_at(mode: Mode, rows: Tensor, step: int) -> Mode:
    """One step's part of a mode that covers whole captions, (captions, steps)."""
    return mode[rows, step] if isinstance(mode, Tensor) else mode


def pick(log_probs: Tensor, action: Tensor) -> Tensor:
    return log_probs.gather(1, action[:, None]).squeeze(1)
