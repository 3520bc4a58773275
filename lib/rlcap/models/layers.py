"""Pieces that every network shares."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from rlcap.data.features import Features
from rlcap.models.pointwise import Dropout, tanh
from rlcap.runtime.device import is_cuda
from rlcap.settings.networks import Network


class PhotoNetwork(nn.Module):
    """A network that reads frozen features. Its three arguments rebuild it from a file."""

    needs_regions = False
    is_pretrained = False  # with large frozen buffers, and tokens that the host turns into words

    def __init__(self, settings: Network, feature_size: int, vocabulary_size: int) -> None:
        super().__init__()
        self.settings = settings
        self.feature_size = feature_size
        self.vocabulary_size = vocabulary_size
        self.feature_mean: Tensor
        self.register_buffer("feature_mean", torch.zeros(feature_size))
        if self.needs_regions:  # an encoder's summary need not resemble its regions
            self.region_mean: Tensor
            self.register_buffer("region_mean", torch.zeros(feature_size))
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
            pooled = self._rescale(pooled, self.feature_mean)
            regions = None if regions is None else self._rescale(regions, self.region_mean)
        if self.training and self.feature_dropout > 0:
            kept = functional.dropout(torch.ones_like(pooled), self.feature_dropout)
            self.dropout.spare(kept)
            pooled = pooled * kept
            regions = None if regions is None else regions * kept[:, None]
        return Features(pooled, regions, features.mask, features.boxes)

    def centre_on(self, batches: Iterable[Features]) -> None:
        """Take the means of the training photos."""
        sums, counts = self.feature_mean.new_zeros(2, self.feature_size), [0, 0]
        for batch in batches:
            parts = [batch.pooled]
            if self.needs_regions and batch.regions is not None:
                real = slice(None) if batch.mask is None else batch.mask
                parts.append(batch.regions[real].flatten(0, -2))
            for kind, vectors in enumerate(parts):
                sums[kind] += functional.layer_norm(vectors, [self.feature_size]).sum(dim=0)
                counts[kind] += len(vectors)
        self.feature_mean.copy_(sums[0] / counts[0])
        if self.needs_regions:
            self.region_mean.copy_(sums[1] / counts[1])

    def _rescale(self, values: Tensor, mean: Tensor) -> Tensor:
        """Adam moves every weight at about the same rate, so thousands of large inputs that all
        photos share would saturate the layers behind them within a few steps."""
        standard = functional.layer_norm(values, [self.feature_size])
        return (standard - mean) * self.settings.feature_scale


def lstm_update(gates: Tensor, cell: Tensor, more: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """An LSTM's new hidden state and cell, from `gates + more` in `nn.LSTM`'s order.

    Callers make the terms themselves, so that those of a photo or a word are computed once.
    `more` may be added to `gates` in place.
    """
    if is_cuda(gates.device) and gates.ndim == cell.ndim == 2:
        terms = gates, torch.zeros_like(gates) if more is None else more, cell
        # The kernel of `nn.LSTMCell`: one launch forward and one back, in place of twenty.
        return torch.ops.aten._thnn_fused_lstm_cell(*(term.contiguous() for term in terms))[:2]
    if more is not None:
        gates = gates.add_(more)
    enter, forget, candidate, leave = gates.chunk(4, dim=-1)
    cell = torch.addcmul(forget.sigmoid() * cell, enter.sigmoid(), tanh(candidate))
    return leave.sigmoid() * tanh(cell), cell
