"""How an agent picks an action from its distribution."""

from enum import Enum
from typing import NamedTuple

import torch
from torch import Tensor

from rlcap.runtime.device import is_host


class Choice(Enum):
    SAMPLE = "sample"
    GREEDY = "greedy"


class Leaning(NamedTuple):
    """Take the likeliest action once this is added. Gumbel noise makes that a sample, and zeros
    leave it greedy. So rows that sample and rows that do not can share one pair of kernels."""

    bias: Tensor  # (rows, actions), or (captions, steps, actions)


Mode = Choice | Leaning | Tensor  # a tensor forces the actions that it holds


@torch.no_grad()
def choose(logits: Tensor, mode: Mode) -> Tensor:
    """One action for each row of `logits`, (rows, actions)."""
    if isinstance(mode, Tensor):
        return mode
    if mode is Choice.GREEDY:
        return logits.max(dim=1).indices
    if isinstance(mode, Leaning):
        return (logits + mode.bias).argmax(dim=1)
    if not is_host(logits.device):
        return choose(logits, Leaning(_gumbel_(torch.empty_like(logits))))
    # Inverting the cumulative sum takes one random number a row, where Gumbel takes one an action.
    cumulative = logits.softmax(dim=1).cumsum_(dim=1)
    threshold = torch.rand_like(cumulative[:, -1:]) * cumulative[:, -1:]
    action = torch.searchsorted(cumulative, threshold, right=True).squeeze(1)
    return action.clamp_(max=logits.size(1) - 1)


def lean(bias: Tensor, mode: Mode) -> None:
    """Make `bias`, zeros of (captions, steps, actions), the leaning that acts as `mode` does."""
    if isinstance(mode, Tensor):
        steps = min(mode.size(1), bias.size(1))
        bias[:, :steps].fill_(-torch.inf).scatter_(2, mode[:, :steps, None], 0)
    elif isinstance(mode, Leaning):
        bias.copy_(mode.bias)
    elif mode is Choice.SAMPLE:
        _gumbel_(bias)


def _gumbel_(values: Tensor) -> Tensor:
    """Finite, so that a banned action stays banned."""
    return values.exponential_().clamp_(min=torch.finfo(values.dtype).tiny).log_().neg_()


def mode_at(mode: Mode, rows: Tensor | slice, step: int) -> Mode:
    """One step's part of a mode that covers whole captions."""
    if isinstance(mode, Leaning):
        return Leaning(mode.bias[rows, step])
    return mode[rows, step] if isinstance(mode, Tensor) else mode


def pick(log_probs: Tensor, action: Tensor) -> Tensor:
    return log_probs.gather(-1, action[..., None]).squeeze(-1)
