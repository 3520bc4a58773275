"""The value network of Ren et al., Eq. 5: the reward to expect from a photo and a prefix."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlcap.config import Network
from rlcap.data.features import Features
from rlcap.data.vocabulary import BOS
from rlcap.models.layers import PhotoNetwork, lstm_update
from rlcap.models.linear import Linear, bind_linear

CANDIDATES_AT_ONCE = 1024  # stays in the CPU's cache, and bounds the memory of a long shortlist


class Prefixes(NamedTuple):
    """One row for each prefix, with the terms that all of its next words share."""

    photo_term: Tensor  # (rows, first MLP layer)
    recurrent_term: Tensor  # (rows, 4 hidden)
    cell: Tensor  # (rows, hidden)


class ValueNetwork(PhotoNetwork):
    def __init__(self, settings: Network, feature_size: int, vocabulary_size: int) -> None:
        super().__init__(settings, feature_size, vocabulary_size)
        hidden, sizes = settings.hidden_size, (*settings.mlp_sizes, 1)
        self.project = Linear(feature_size, hidden)
        self.lstm = nn.LSTM(settings.word_size, hidden, batch_first=True)
        # The MLP's first layer reads [photo, text]. Split in two, its photo half runs once.
        self.from_photo = Linear(hidden, sizes[0])
        self.from_text = Linear(hidden, sizes[0], bias=False)
        self.mlp = nn.Sequential()
        for inputs, outputs in pairwise(sizes):
            self.mlp.extend([nn.ReLU(inplace=True), Linear(inputs, outputs)])

    def encode(self, features: Features) -> Tensor:
        return self.from_photo(self.dropout(self.project(self.read(features).pooled)))

    def forward(self, features: Features, photo: Tensor, tokens: Tensor, states: Tensor) -> Tensor:
        """Values, (captions, steps + 1), where `states` is True, and zero elsewhere.

        State t has seen t tokens: the first is the empty prefix, the last one follows EOS.
        """
        inputs = functional.pad(tokens, (1, 0), value=BOS)
        hidden, _ = self.lstm(self.dropout(self.words(inputs)))
        rows, time = states.nonzero(as_tuple=True)
        photo_term = self.encode(features).index_select(0, photo[rows])
        values = self._head(photo_term, hidden[rows, time])
        return values.new_zeros(states.shape).index_put((rows, time), values)

    def start(self, features: Features) -> Prefixes:
        """The empty prefix of each photo."""
        photo_term = self.encode(features)
        rows = torch.arange(len(photo_term), device=photo_term.device)
        zeros = photo_term.new_zeros(len(rows), self.settings.hidden_size)
        blank = Prefixes(photo_term, self._recurrent_term(zeros), zeros)
        return self.extend(blank, rows, torch.full_like(rows, BOS))

    def extend(self, prefixes: Prefixes, rows: Tensor, words: Tensor) -> Prefixes:
        """The prefixes at `rows`, each one word longer."""
        gates = prefixes.recurrent_term[rows] + self._word_term(words)
        hidden, cell = lstm_update(gates, prefixes.cell[rows])
        return Prefixes(prefixes.photo_term[rows], self._recurrent_term(hidden), cell)

    def peek(self, prefixes: Prefixes, candidates: Tensor) -> Tensor:
        """The value of each prefix after each of its candidate words, (rows, candidates)."""
        distinct, index = candidates.unique(return_inverse=True)
        word_terms = self._word_term(distinct)
        size = max(1, CANDIDATES_AT_ONCE // candidates.size(1))
        values = []
        for start in range(0, len(candidates), size):
            rows = slice(start, start + size)
            photo_term, recurrent_term, cell = (part[rows, None] for part in prefixes)
            gates = functional.embedding(index[rows], word_terms).add_(recurrent_term)
            values.append(self._head(photo_term, lstm_update(gates, cell)[0]))
        return torch.cat(values)

    def _head(self, photo_term: Tensor, hidden: Tensor) -> Tensor:
        return self.mlp(self.from_text(hidden).add_(photo_term)).squeeze(-1)

    def _word_term(self, words: Tensor) -> Tensor:
        weight, _, bias, _ = self.lstm.parameters()
        return bind_linear(weight, bias)(self.words(words))

    def _recurrent_term(self, hidden: Tensor) -> Tensor:
        _, weight, _, bias = self.lstm.parameters()
        return bind_linear(weight, bias)(hidden)
