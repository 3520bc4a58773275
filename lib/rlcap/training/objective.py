"""What the training loop asks of an objective."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor

from rlcap.data.batches import Batch
from rlcap.models.actions import Mode
from rlcap.models.places import mean_where
from rlcap.models.policy import VISUAL, Gate, Policy
from rlcap.text.vocabulary import PAD
from rlcap.training.rollout import GateRecord, Rollout, rollout

T = TypeVar("T")


@dataclass(frozen=True)
class Loss:
    value: Tensor  # summed over a caption's tokens, averaged over captions
    logs: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Clock:
    step: int  # updates made so far
    epoch: int  # from 0
    total_steps: int


class Progress:
    """An objective learns the time only by asking. A recorded step holds the answers that it got,
    so it is replayed for as long as they stay the same."""

    def __init__(self, step: int, epoch: int, total_steps: int, memory: dict[str, Tensor]) -> None:
        self.clock = Clock(step, epoch, total_steps)
        self.memory = memory  # what an objective carries between steps; it is checkpointed
        self.kept: Any = None  # what it carries between the updates of this one step
        self.answers: list[tuple[Callable[[Clock], Any], Any]] = []

    def ask(self, question: Callable[[Clock], T]) -> T:
        self.answers.append((question, answer := question(self.clock)))
        return answer


Objective = Callable[[Batch, Progress], Loss]


def samples_of(
    policy: Policy,
    batch: Batch,
    samples: int,
    max_length: int,
    words: Mode,
    gates: Mode,
    temperature: float,
) -> tuple[Tensor, Rollout]:
    """`samples` captions for each photo, and the photo of each."""
    photos = torch.arange(len(batch.features), device=batch.photo.device)
    photo, context = photos.repeat_interleave(samples), policy.encode(batch.features)
    return photo, rollout(policy, context, photo, max_length, words, gates, None, temperature)


def still_to_come(rewards: Tensor) -> Tensor:
    """For each step, the sum of its own reward and the later ones. It can change no others."""
    return rewards.flip(1).cumsum(dim=1).flip(1)


def less_looks(reward: Tensor, sample: Rollout, cost: float) -> Tensor:
    """Each caption's reward, less `cost` for each step at which its gate looked."""
    if cost == 0 or sample.gate is None:
        return reward
    return reward - cost * ((sample.gate.action == VISUAL) & sample.mask).sum(dim=1).to(reward)


@contextmanager
def without_dropout(policy: Policy) -> Iterator[None]:
    training = policy.training
    policy.eval()
    try:
        yield
    finally:
        policy.train(training)


def lengths(tokens: Tensor) -> Tensor:
    return (tokens != PAD).sum(dim=1)


def gate_logs(gate: Gate | GateRecord, real: Tensor) -> dict[str, Tensor]:
    """Signs of a gate that collapses, from its `real` steps."""
    return {
        "gate_entropy": mean_where(real, gate.entropy),
        "visual_share": mean_where(real, gate.action == VISUAL),
    }
