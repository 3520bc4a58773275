"""Several policies that decode as one."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from rlcap.data.features import Features
from rlcap.models.actions import Mode
from rlcap.models.policy import Policy, State, Step


class Ensemble(nn.Module):
    """As much of a policy's interface as decoding uses. Members keep their own state and gate."""

    def __init__(self, members: Sequence[Policy]) -> None:
        super().__init__()
        self.members = tuple(members)
        self.networks = nn.ModuleList(members)
        self.needs_regions = any(member.needs_regions for member in members)
        self.most_photos = min(member.most_photos for member in members)

    def encode(self, features: Features) -> list[Any]:
        return [member.encode(features) for member in self.members]

    def start(self, context: list[Any], photo: Tensor) -> State:
        pairs = zip(self.members, context, strict=True)
        return State([member.start(own, photo) for member, own in pairs], photo, ())

    def embed(self, words: Tensor) -> Tensor:
        return words

    def advance(self, state: State, words: Tensor, gate: Mode) -> tuple[Step, State]:
        """The members' hidden outputs stand side by side, and their attention is averaged."""
        pairs = zip(self.members, state.context, strict=True)
        steps, states = zip(*(member.step(own, words, gate) for member, own in pairs), strict=True)
        hidden = torch.cat([step.hidden for step in steps], dim=1)
        looks = [step.attention for step in steps if step.attention is not None]
        attention = torch.stack(looks).mean(dim=0) if looks else None
        return Step(hidden, attention=attention), State(states, state.photo, ())

    def reorder(self, state: State, rows: Tensor) -> State:
        pairs = zip(self.members, state.context, strict=True)
        return State([member.reorder(own, rows) for member, own in pairs], state.photo[rows], ())

    def log_probs(self, hidden: Tensor) -> Tensor:
        """The log of the mean of the members' probabilities."""
        parts = hidden.split([member.output.in_features for member in self.members], dim=1)
        each = [m.log_probs(part.contiguous()) for m, part in zip(self.members, parts, strict=True)]
        return torch.stack(each).logsumexp(dim=0) - math.log(len(each))
