"""What the policies that attend to regions share. Equation numbers are those of Huang et al."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlcap.models.attention import attention_scores, weighted_regions
from rlcap.models.linear import Linear
from rlcap.models.policy import Policy, State
from rlcap.settings.networks import AttendingNetwork


class Regions(NamedTuple):
    values: Tensor  # (photos, regions, hidden), V
    keys: Tensor  # (photos, regions, attention), W_va V
    mask: Tensor | None  # (photos, regions)
    photo_term: Tensor | None = None  # (photos, 4 hidden): the part of Eq. 1 that never changes


class AttendingPolicy(Policy):
    needs_regions = True
    memory_parts: int  # vectors of the hidden size in a state, all zero at first

    def __init__(self, settings: AttendingNetwork, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        hidden, attention = settings.hidden_size, settings.attention_size
        self.project_regions = Linear(feature_size, hidden)
        self.key = Linear(hidden, attention)
        self.query = Linear(hidden, attention, bias=False)
        self.relevance = nn.Linear(attention, 1, bias=False)

    def project(self, regions: Tensor | None) -> tuple[Tensor, Tensor]:
        """The regions' values and keys."""
        values = self.dropout(self.project_regions(regions).relu())
        return values, self.key(values)

    def start(self, context: Regions, photo: Tensor) -> State:
        zeros = context.values.new_zeros(len(photo), self.settings.hidden_size)
        return State(context, photo, (zeros,) * self.memory_parts)

    def attend(self, state: State, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 3-4: the attended vector v̂, and the weights α, (rows, regions)."""
        regions, photo = state.context, state.photo
        scores = attention_scores(regions.keys, photo, self.query(hidden), self.relevance.weight[0])
        if regions.mask is not None:
            scores = scores.masked_fill(~regions.mask[photo], -torch.inf)
        attention = scores.softmax(dim=1)
        return weighted_regions(regions.values, photo, attention), attention
