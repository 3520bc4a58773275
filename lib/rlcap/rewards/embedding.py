"""The embedding's reward: Ren et al., Eq. 7."""

import torch
from torch import Tensor

from rlcap.data.batches import Batch, Dataset
from rlcap.models.embedding import Embedding
from rlcap.rewards.base import Reward
from rlcap.text.vocabulary import UNK


def make_reward(dataset: Dataset, embedding: Embedding | None) -> Reward:
    assert embedding is not None

    @torch.no_grad()
    def reward(batch: Batch, tokens: Tensor, photo: Tensor) -> Tensor:
        if dataset.subwords:  # they can spell words that the embedding has no vector for
            tokens = tokens.masked_fill(tokens >= len(dataset.vocabulary), UNK)
        return embedding.similarity(batch.features, photo, tokens)

    return reward
