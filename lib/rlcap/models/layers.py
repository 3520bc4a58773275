"""Pieces that every network shares."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlcap.config import Network
from rlcap.data.features import Features
from rlcap.models.pointwise import Dropout, tanh


class PhotoNetwork(nn.Module):
    """A network that reads frozen features. Its three arguments rebuild it from a file."""

    needs_regions = False

    def __init__(self, settings: Network, feature_size: int, vocabulary_size: int) -> None:
        super().__init__()
        self.settings = settings
        self.feature_size = feature_size
        self.vocabulary_size = vocabulary_size
        self.feature_mean: Tensor
        self.register_buffer("feature_mean", torch.zeros(feature_size))
        # Rates belong to a run, not to the network: RL often wants none.
        self.dropout = Dropout(0.0)
        self.feature_dropout = 0.0

    def set_dropout(self, dropout: float, feature_dropout: float) -> None:
        self.dropout.p = dropout
        self.feature_dropout = feature_dropout

    @property
    def is_noisy(self) -> bool:
        return self.training and (self.dropout.p > 0 or self.feature_dropout > 0)

    def read(self, features: Features) -> Features:
        """Rescale the features, and drop the same channels from all regions of a photo."""
        pooled, regions = features.pooled, features.regions if self.needs_regions else None
        if self.settings.feature_scale > 0:
            pooled = self._rescale(pooled)
            regions = None if regions is None else self._rescale(regions)
        if self.training and self.feature_dropout > 0:
            kept = functional.dropout(torch.ones_like(pooled), self.feature_dropout)
            pooled = pooled * kept
            regions = None if regions is None else regions * kept[:, None]
        return Features(pooled, regions, features.mask, features.boxes)

    def centre_on(self, pooled: Iterable[Tensor]) -> None:
        """Take the mean of the training photos, given in batches."""
        total, count = torch.zeros_like(self.feature_mean), 0
        for batch in pooled:
            total += functional.layer_norm(batch, [self.feature_size]).sum(dim=0)
            count += len(batch)
        self.feature_mean.copy_(total / count)

    def _rescale(self, values: Tensor) -> Tensor:
        """Adam moves every weight at about the same rate, so thousands of large inputs that all
        photos share would saturate the layers behind them within a few steps."""
        standard = functional.layer_norm(values, [self.feature_size])
        return (standard - self.feature_mean) * self.settings.feature_scale


def lstm_update(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """An LSTM's new hidden state and cell, from its summed terms in `nn.LSTM`'s order.

    Callers add up the terms themselves, so that those of a photo or a word are computed once.
    """
    enter, forget, candidate, leave = gates.chunk(4, dim=-1)
    cell = torch.addcmul(forget.sigmoid() * cell, enter.sigmoid(), tanh(candidate))
    return leave.sigmoid() * tanh(cell), cell
