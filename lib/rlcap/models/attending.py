"""What the policies that attend to regions share. Equation numbers are those of Huang et al."""

from typing import NamedTuple

import torch
from torch import Tensor

from rlcap.data.features import Features
from rlcap.models.attention import attention_scores, weighted_regions
from rlcap.models.linear import Linear
from rlcap.models.policy import Policy, State
from rlcap.runtime.device import is_host
from rlcap.settings.networks import AttendingNetwork


class Regions(NamedTuple):
    values: Tensor  # (photos, regions, hidden), V
    keys: Tensor  # (photos, regions, attention), W_va V
    padding: Tensor | None  # (photos, regions), -inf where there is no region
    photo_term: Tensor | None = None  # (photos, 4 hidden): the part of Eq. 1 that never changes
    rows: Tensor | None = None  # 0, 1, 2 and so on, if each row of a state has a copy of its own

    def copied_for(self, photo: Tensor) -> "Regions":
        parts = (None if part is None else part.index_select(0, photo) for part in self[:-1])
        return Regions._make([*parts, torch.arange(len(photo), device=photo.device)])

    def of_rows(self, photo: Tensor, part: Tensor) -> Tensor:
        return part if photo is self.rows else part.index_select(0, photo)


class AttendingPolicy(Policy):
    needs_regions = drops_by_row = True
    memory_parts: int  # vectors of the hidden size in a state, all zero at first

    def __init__(self, settings: AttendingNetwork, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        hidden, attention = settings.hidden_size, settings.attention_size
        self.project_regions = Linear(feature_size, hidden)
        self.key = Linear(hidden, attention)
        self.query = Linear(hidden, attention, bias=False)
        self.relevance = Linear(attention, 1, bias=False)

    def project(self, features: Features) -> tuple[Tensor, Tensor, Tensor | None]:
        """The regions' values, keys and padding."""
        values = self.dropout(self.project_regions(features.regions).relu())
        padding = None if features.mask is None else features.mask.to(values).log()
        return values, self.key(values), padding

    def start(self, context: Regions, photo: Tensor) -> State:
        zeros = context.values.new_zeros(len(photo), self.settings.hidden_size)
        if not is_host(photo.device):  # one copy now spares a GPU several launches in every step
            context = context.copied_for(photo)
            photo = context.rows if context.rows is not None else photo
        return State(context, photo, (zeros,) * self.memory_parts)

    def attend(self, state: State, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 3-4: the attended vector v̂, and the weights α, (rows, regions)."""
        regions, photo, query = state.context, state.photo, self.query(hidden)
        if photo is regions.rows:
            scores = self.relevance((regions.keys + query[:, None]).tanh()).squeeze(2)
        else:
            scores = attention_scores(regions.keys, photo, query, self.relevance.weight[0])
        if regions.padding is not None:
            scores = scores + regions.of_rows(photo, regions.padding)
        attention = scores.softmax(dim=1)
        if photo is regions.rows:
            return attention[:, None].bmm(regions.values).squeeze(1), attention
        return weighted_regions(regions.values, photo, attention), attention
