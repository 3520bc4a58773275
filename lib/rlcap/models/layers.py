"""Pieces that every network shares."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlcap.config import Network
from rlcap.data.features import Features


class PhotoNetwork(nn.Module):
    """A network that reads frozen features. Its three arguments rebuild it from a file."""

    needs_regions = False

    def __init__(self, settings: Network, feature_size: int, vocabulary_size: int) -> None:
        super().__init__()
        self.settings = settings
        self.feature_size = feature_size
        self.vocabulary_size = vocabulary_size
        self.words = nn.Embedding(vocabulary_size, settings.word_size)
        # Rates belong to a run, not to the network: RL often wants none.
        self.dropout = nn.Dropout(0.0)
        self.feature_dropout = 0.0

    def set_dropout(self, dropout: float, feature_dropout: float) -> None:
        self.dropout.p = dropout
        self.feature_dropout = feature_dropout

    @property
    def is_noisy(self) -> bool:
        return self.training and (self.dropout.p > 0 or self.feature_dropout > 0)

    def read(self, features: Features) -> Features:
        """Standardise each vector, and drop the same channels from all regions of a photo."""
        pooled, regions = features.pooled, features.regions if self.needs_regions else None
        if self.settings.normalize:
            size = [self.feature_size]
            pooled = functional.layer_norm(pooled, size)
            regions = None if regions is None else functional.layer_norm(regions, size)
        if self.training and self.feature_dropout > 0:
            kept = functional.dropout(torch.ones_like(pooled), self.feature_dropout)
            pooled = pooled * kept
            regions = None if regions is None else regions * kept[:, None]
        return Features(pooled, regions, features.mask, features.boxes)


def lstm_update(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """An LSTM's new hidden state and cell, from its summed terms in `nn.LSTM`'s order.

    Callers add up the terms themselves, so that those of a photo or a word are computed once.
    """
    enter, forget, candidate, leave = gates.chunk(4, dim=-1)
    cell = torch.addcmul(forget.sigmoid() * cell, enter.sigmoid(), candidate.tanh())
    return leave.sigmoid() * cell.tanh(), cell
