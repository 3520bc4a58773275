"""The two papers' rewards. Each is given once, for a whole caption."""

import torch
from torch import Tensor

from rlcap.data.batches import Batch, Dataset
from rlcap.data.features import send
from rlcap.metrics.cider import CiderD
from rlcap.models.embedding import Embedding
from rlcap.training.objective import Reward


def cider_reward(train: Dataset) -> Reward:
    """CIDEr-D with the training split's document frequencies, and with EOS as a token.

    Without EOS, a caption that ends on "with a" would pay nothing for it.
    """
    cider = CiderD(train.references(eos=True), train.device)

    def reward(batch: Batch, tokens: Tensor, photo: Tensor) -> Tensor:
        return cider(tokens, send(batch.index, train.device)[photo]).to(batch.features.pooled)

    return reward


def embedding_reward(embedding: Embedding) -> Reward:
    """Ren et al., Eq. 7."""

    @torch.no_grad()
    def reward(batch: Batch, tokens: Tensor, photo: Tensor) -> Tensor:
        return embedding.similarity(batch.features, photo, tokens)

    return reward
