"""What lookahead and actor-critic ask of a value network: an MLP on top of an LSTM's state."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlcap.data.features import Features
from rlcap.models.layers import lstm_update
from rlcap.models.linear import Linear
from rlcap.text.vocabulary import BOS

CANDIDATES_AT_ONCE = 1024  # stays in the CPU's cache, and bounds the memory of a long shortlist


class Prefixes(NamedTuple):
    """One row for each prefix, with the terms that all of its next words share."""

    photo_term: Tensor  # (rows, first MLP layer)
    recurrent_term: Tensor  # (rows, 4 hidden)
    cell: Tensor  # (rows, hidden)


def mlp_tail(sizes: Sequence[int]) -> nn.Sequential:
    """All that follows the MLP's first layer, whose outputs are `sizes[0]`."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(sizes):
        layers.extend([nn.ReLU(inplace=True), Linear(inputs, outputs)])
    return layers


class Critic(ABC):
    @abstractmethod
    def values(self, features: Features, photo: Tensor, tokens: Tensor, states: Tensor) -> Tensor:
        """Values, (captions, steps + 1), where `states` is True, and zero elsewhere.

        State t has seen t tokens: the first is the empty prefix, the last one follows EOS.
        """

    @abstractmethod
    def _before_bos(self, features: Features) -> Prefixes: ...

    @abstractmethod
    def _word_term(self, words: Tensor) -> Tensor: ...

    @abstractmethod
    def _recurrent_term(self, hidden: Tensor) -> Tensor: ...

    @abstractmethod
    def _head(self, photo_term: Tensor, hidden: Tensor) -> Tensor: ...

    def start(self, features: Features) -> Prefixes:
        """The empty prefix of each photo."""
        rows = torch.arange(len(features), device=features.pooled.device)
        return self.extend(self._before_bos(features), rows, torch.full_like(rows, BOS))

    def extend(self, prefixes: Prefixes, rows: Tensor, words: Tensor) -> Prefixes:
        """The prefixes at `rows`, each one word longer."""
        distinct, index = words.unique(return_inverse=True)
        gates = self._word_term(distinct)[index].add_(prefixes.recurrent_term[rows])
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
