"""What the training loop asks of an objective."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from torch import Tensor

from rlcap.data.batches import Batch
from rlcap.models.places import mean_where
from rlcap.models.policy import VISUAL, Gate
from rlcap.text.vocabulary import PAD
from rlcap.training.rollout import GateRecord, Rollout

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
        self.answers: list[tuple[Callable[[Clock], Any], Any]] = []

    def ask(self, question: Callable[[Clock], T]) -> T:
        self.answers.append((question, answer := question(self.clock)))
        return answer


Objective = Callable[[Batch, Progress], Loss]


def joint_log_prob(sample: Rollout) -> Tensor:
    """Of each step's word and, where there is a gate, of its action too."""
    log_prob = sample.word_log_prob
    return log_prob if sample.gate is None else log_prob + sample.gate.log_prob


def lengths(tokens: Tensor) -> Tensor:
    return (tokens != PAD).sum(dim=1)


def gate_logs(gate: Gate | GateRecord, real: Tensor) -> dict[str, Tensor]:
    """Signs of a gate that collapses, from its `real` steps."""
    return {
        "gate_entropy": mean_where(real, gate.entropy),
        "visual_share": mean_where(real, gate.action == VISUAL),
    }
