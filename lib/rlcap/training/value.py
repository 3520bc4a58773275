"""Pretraining the value network on the captions of a fixed policy (Ren et al., Section 3.3)."""

import torch
from torch import Tensor

from rlcap.data.batches import Batch
from rlcap.models.actions import Choice, choose
from rlcap.models.critic import Critic
from rlcap.models.places import mean_where
from rlcap.models.policy import Policy
from rlcap.rewards.base import Reward
from rlcap.settings.runs import ValueRun
from rlcap.text.vocabulary import PAD
from rlcap.training.objective import Loss, Progress, samples_of


def visited_states(tokens: Tensor) -> Tensor:
    """(captions, steps + 1): from the empty prefix to the state after the last token."""
    return torch.nn.functional.pad(tokens != PAD, (1, 0), value=True)


def random_state(tokens: Tensor) -> Tensor:
    """One visited state of each caption, as the paper has it: its states all share one target."""
    visited = visited_states(tokens)
    chosen = choose(visited.float().log(), Choice.SAMPLE)
    return torch.zeros_like(visited).scatter_(1, chosen[:, None], True)


@torch.no_grad()
def rewarded_samples(
    policy: Policy, reward: Reward, batch: Batch, samples: int, max_length: int, temperature: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The photo, the tokens and the reward of `samples` captions for each photo."""
    modes = Choice.SAMPLE, Choice.GREEDY, temperature
    photo, sample = samples_of(policy, batch, samples, max_length, *modes)
    return photo, sample.tokens, reward(batch, sample.tokens, photo)


class ValuePretraining:
    def __init__(
        self, critic: Critic, policy: Policy, reward: Reward, run: ValueRun, max_length: int
    ) -> None:
        self.critic = critic
        self.policy = policy
        self.reward = reward
        self.run = run
        self.max_length = max_length

    def __call__(self, batch: Batch, progress: Progress) -> Loss:
        """The squared error between a state's value and its caption's reward."""
        how = self.run.samples, self.max_length, self.run.temperature
        photo, tokens, reward = rewarded_samples(self.policy, self.reward, batch, *how)
        states = random_state(tokens) if self.run.states == "one" else visited_states(tokens)
        values = self.critic.values(batch.features, photo, tokens, states)
        errors = ((values - reward[:, None]) * states).square().sum(dim=1)
        return Loss(errors.mean(), {"reward": reward.mean(), "value": mean_where(states, values)})
