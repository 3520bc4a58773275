"""Pretraining the value network on the captions of a fixed policy (Ren et al., Section 3.3)."""

import torch
from torch import Tensor

from rlcap.data.batches import Batch
from rlcap.models.actions import Choice, choose
from rlcap.models.critic import Critic
from rlcap.models.policy import Policy
from rlcap.rewards.base import Reward
from rlcap.settings.runs import ValueRun
from rlcap.text.vocabulary import PAD
from rlcap.training.objective import Loss, Progress
from rlcap.training.rollout import rollout


def visited_states(tokens: Tensor) -> Tensor:
    """(captions, steps + 1): from the empty prefix to the state after the last token."""
    return torch.nn.functional.pad(tokens != PAD, (1, 0), value=True)


def random_state(tokens: Tensor) -> Tensor:
    """One visited state of each caption: its states all share one target, so more would overfit."""
    visited = visited_states(tokens)
    chosen = choose(visited.float().log(), Choice.SAMPLE)
    return torch.zeros_like(visited).scatter_(1, chosen[:, None], True)


class ValuePretraining:
    def __init__(
        self, critic: Critic, policy: Policy, reward: Reward, run: ValueRun, max_length: int
    ) -> None:
        self.critic = critic
        self.policy = policy
        self.reward = reward
        self.run = run
        self.max_length = max_length

    @torch.no_grad()
    def sample(self, batch: Batch, samples: int) -> tuple[Tensor, Tensor, Tensor]:
        """The photo, the tokens and the reward of `samples` captions for each photo."""
        photos = torch.arange(len(batch.features), device=batch.photo.device)
        photo = photos.repeat_interleave(samples)
        context = self.policy.encode(batch.features)
        tokens = rollout(
            self.policy,
            context,
            photo,
            self.max_length,
            gates=Choice.GREEDY,
            temperature=self.run.temperature,
        ).tokens
        return photo, tokens, self.reward(batch, tokens, photo)

    def __call__(self, batch: Batch, progress: Progress) -> Loss:
        """The squared error between one state's value and its caption's reward."""
        photo, tokens, reward = self.sample(batch, self.run.samples)
        state = random_state(tokens)
        value = self.critic.values(batch.features, photo, tokens, state).sum(dim=1)
        logs = {"reward": reward.mean(), "value": value.mean()}
        return Loss((value - reward).square().mean(), logs)
