"""What the training loop asks of an objective."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor

from rlcap.data.batches import Batch
from rlcap.models.policy import VISUAL, Gate
from rlcap.text.vocabulary import PAD
from rlcap.training.rollout import Rollout


@dataclass(frozen=True)
class Loss:
    value: Tensor  # summed over a caption's tokens, averaged over captions
    logs: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Progress:
    step: int  # updates made so far
    epoch: int  # from 0
    total_steps: int
    memory: dict[str, Tensor]  # what an objective carries between steps; it is checkpointed


Objective = Callable[[Batch, Progress], Loss]


def joint_log_prob(sample: Rollout) -> Tensor:
    """Of each step's word and, where there is a gate, of its action too."""
    log_prob = sample.word_log_prob
    return log_prob if sample.gate is None else log_prob + sample.gate.log_prob


def mean_length(tokens: Tensor) -> Tensor:
    return (tokens != PAD).sum() / len(tokens)


def gate_logs(gate: Gate, real: Tensor) -> dict[str, Tensor]:
    """Signs of a gate that collapses, from its `real` steps."""
    return {
        "gate_entropy": (gate.entropy * real).sum() / real.sum(),
        "visual_share": ((gate.action == VISUAL) & real).sum() / real.sum(),
    }
