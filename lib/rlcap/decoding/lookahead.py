"""Lookahead inference of Ren et al.: the value network has a say in every step of the beam."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rlcap.data.features import Features
from rlcap.models.critic import Critic

Shares = Sequence[tuple[float, float]]  # for each trial, of the log-probability and of the value


def combined(log_prob: Tensor, value: Tensor | float, shares: Shares) -> Tensor:
    """With the shares λ and 1 - λ, and the value of the state after each word, this is Eq. 10."""
    of_policy, of_value = log_prob.new_tensor(shares).T[:, :, None, None]
    gain = of_policy * log_prob + of_value * value
    # A token that the policy cannot emit stays out, even at λ = 0.
    return gain.masked_fill(log_prob == -torch.inf, -torch.inf)


class Lookahead:
    """A guide for the beam search. It values only each beam's `shortlist` likeliest words."""

    def __init__(self, critic: Critic, features: Features, shares: Shares, shortlist: int) -> None:
        self.critic = critic
        self.shares = shares
        self.shortlist = shortlist
        self.prefixes = critic.start(features)

    def propose(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        log_prob, candidates = log_probs.topk(min(self.shortlist, log_probs.size(1)))
        return combined(log_prob, self.worth(candidates), self.shares), candidates

    def worth(self, candidates: Tensor) -> Tensor:
        return self.critic.peek(self.prefixes, candidates)

    def follow(self, rows: Tensor, words: Tensor) -> None:
        self.prefixes = self.critic.extend(self.prefixes, rows, words)


class Advantage(Lookahead):
    """Eq. 10 sums the values of all steps, and so pays for length. These changes in value sum to
    the last value less the first, which all of a photo's captions share."""

    def worth(self, candidates: Tensor) -> Tensor:
        return super().worth(candidates) - self.critic.value(self.prefixes)[:, None]


class ConstantValue:
    """Lookahead's control. With one value for all states, Eq. 10 is a mere bonus for length."""

    def __init__(self, value: float, shares: Shares, shortlist: int) -> None:
        self.value = value
        self.shares = shares
        self.shortlist = shortlist

    def propose(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        log_prob, candidates = log_probs.topk(min(self.shortlist, log_probs.size(1)))
        return combined(log_prob, self.value, self.shares), candidates

    def follow(self, rows: Tensor, words: Tensor) -> None:
        pass
