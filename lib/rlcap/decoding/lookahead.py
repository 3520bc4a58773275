"""Lookahead inference of Ren et al.: the value network has a say in every step of the beam."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rlcap.data.features import Features
from rlcap.models.critic import Critic


def combined(log_prob: Tensor, value: Tensor | float, policy_weights: Sequence[float]) -> Tensor:
    """Eq. 10: λ log p(word) + (1 - λ) v(the state after that word), for each trial's λ."""
    shares = log_prob.new_tensor([(weight, 1 - weight) for weight in policy_weights])
    of_policy, of_value = shares.T[:, :, None, None]
    gain = of_policy * log_prob + of_value * value
    # A token that the policy cannot emit stays out, even at λ = 0.
    return gain.masked_fill(log_prob == -torch.inf, -torch.inf)


class Lookahead:
    """A guide for the beam search. It values only each beam's `shortlist` likeliest words."""

    def __init__(
        self, critic: Critic, features: Features, policy_weights: Sequence[float], shortlist: int
    ) -> None:
        self.critic = critic
        self.policy_weights = policy_weights  # λ
        self.shortlist = shortlist
        self.prefixes = critic.start(features)

    def propose(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        log_prob, candidates = log_probs.topk(min(self.shortlist, log_probs.size(1)))
        value = self.critic.peek(self.prefixes, candidates)
        return combined(log_prob, value, self.policy_weights), candidates

    def follow(self, rows: Tensor, words: Tensor) -> None:
        self.prefixes = self.critic.extend(self.prefixes, rows, words)


class ConstantValue:
    """Lookahead's control. With one value for all states, Eq. 10 is a mere bonus for length."""

    def __init__(self, value: float, policy_weights: Sequence[float], shortlist: int) -> None:
        self.value = value
        self.policy_weights = policy_weights
        self.shortlist = shortlist

    def propose(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        log_prob, candidates = log_probs.topk(min(self.shortlist, log_probs.size(1)))
        return combined(log_prob, self.value, self.policy_weights), candidates

    def follow(self, rows: Tensor, words: Tensor) -> None:
        pass
