"""Lookahead inference of Ren et al.: the value network has a say in every step of the beam."""

import torch
from torch import Tensor

from rlcap.data.features import Features
from rlcap.models.value import ValueNetwork


class Lookahead:
    """A guide for the beam search. It values only each beam's `shortlist` likeliest words."""

    def __init__(
        self, critic: ValueNetwork, features: Features, policy_weight: float, shortlist: int
    ) -> None:
        self.critic = critic
        self.policy_weight = policy_weight  # λ
        self.shortlist = shortlist
        self.prefixes = critic.start(features)

    def propose(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 10: λ log p(word) + (1 - λ) v(the state after that word)."""
        log_prob, candidates = log_probs.topk(min(self.shortlist, log_probs.size(1)))
        value = self.critic.peek(self.prefixes, candidates)
        gain = self.policy_weight * log_prob + (1 - self.policy_weight) * value
        # A token that the policy cannot emit stays out, even at λ = 0.
        return gain.masked_fill(log_prob == -torch.inf, -torch.inf), candidates

    def follow(self, rows: Tensor, words: Tensor) -> None:
        self.prefixes = self.critic.extend(self.prefixes, rows, words)
