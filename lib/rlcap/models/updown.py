"""Up-Down (Anderson et al.): one LSTM attends to regions, a second one speaks.

Equation numbers are those of Huang et al., whose cascaded agents extend this model.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlcap.config import Network
from rlcap.data.features import Features
from rlcap.models.actions import Mode
from rlcap.models.attention import attention_scores, weighted_regions
from rlcap.models.layers import lstm_update
from rlcap.models.linear import Linear
from rlcap.models.policy import Policy, State, Step


class Regions(NamedTuple):
    photo_term: Tensor  # (photos, 4 hidden): the part of Eq. 1 that never changes
    values: Tensor  # (photos, regions, hidden), V
    keys: Tensor  # (photos, regions, attention), W_va V
    mask: Tensor | None  # (photos, regions)


class UpDownPolicy(Policy):
    needs_regions = True
    memory_parts = 4  # h1, c1, h2, c2

    def __init__(self, settings: Network, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        hidden, attention = settings.hidden_size, settings.attention_size
        self.project_mean = Linear(feature_size, hidden)
        self.project_regions = Linear(feature_size, hidden)
        # LSTM1's weights, split by input: the photo, the word, and [h2, h1].
        self.lstm1_photo = Linear(hidden, 4 * hidden)
        self.lstm1_word = Linear(settings.word_size, 4 * hidden, bias=False)
        self.lstm1_state = Linear(2 * hidden, 4 * hidden, bias=False)
        self.key = Linear(hidden, attention)
        self.query = Linear(hidden, attention, bias=False)
        self.relevance = nn.Linear(attention, 1, bias=False)
        self.lstm2 = Linear(3 * hidden, 4 * hidden)  # reads [z, h1, h2]

    def encode(self, features: Features) -> Regions:
        features = self.read(features)
        mean = self.dropout(self.project_mean(features.pooled).relu())
        values = self.dropout(self.project_regions(features.regions).relu())
        return Regions(self.lstm1_photo(mean), values, self.key(values), features.mask)

    def start(self, context: Regions, photo: Tensor) -> State:
        zeros = context.values.new_zeros(len(photo), self.settings.hidden_size)
        return State(context, photo, (zeros,) * self.memory_parts)

    def embed(self, words: Tensor) -> Tensor:
        return self.lstm1_word(self.dropout(self.words(words)))

    def advance(self, state: State, word_term: Tensor, gate: Mode) -> tuple[Step, State]:
        _, _, h2, c2 = state.memory
        h1, c1 = self.guide(state, word_term)
        visual, attention = self.attend(state, h1)
        h2, c2 = lstm_update(self.lstm2(torch.cat([visual, h1, h2], dim=1)), c2)
        return Step(h2, attention=attention), State(state.context, state.photo, (h1, c1, h2, c2))

    def guide(self, state: State, word_term: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 1: LSTM1 reads the mean region, the previous word and LSTM2's last output."""
        h1, c1, h2 = state.memory[:3]
        inputs = state.context.photo_term.index_select(0, state.photo).add_(word_term)
        return lstm_update(self.lstm1_state(torch.cat([h2, h1], dim=1)).add_(inputs), c1)

    def attend(self, state: State, h1: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 3-4: the attended vector v̂, and the weights α, (rows, regions)."""
        regions, photo = state.context, state.photo
        scores = attention_scores(regions.keys, photo, self.query(h1), self.relevance.weight[0])
        if regions.mask is not None:
            scores = scores.masked_fill(~regions.mask[photo], -torch.inf)
        attention = scores.softmax(dim=1)
        return weighted_regions(regions.values, photo, attention), attention
