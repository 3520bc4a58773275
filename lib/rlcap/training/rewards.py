"""The reward: a weighted sum of CIDEr-D, BLEU-4 and the embedding's, given once for a caption."""

import torch
from torch import Tensor

from rlcap.config import RewardWeights
from rlcap.data.batches import Batch, Dataset
from rlcap.data.features import send
from rlcap.metrics.bleu import SentenceBleu
from rlcap.metrics.cider import CiderD
from rlcap.models.embedding import Embedding
from rlcap.training.objective import Reward


def make_reward(weights: RewardWeights, dataset: Dataset, embedding: Embedding | None) -> Reward:
    """For batches of `dataset`. A term with no weight is not computed."""
    makers = {
        "cider": lambda: reference_reward(CiderD, dataset),
        "bleu": lambda: reference_reward(SentenceBleu, dataset),
        "embedding": lambda: embedding_reward(embedding),
    }
    terms = [(weight, makers[name]()) for name, weight in vars(weights).items() if weight]

    def reward(batch: Batch, tokens: Tensor, photo: Tensor) -> Tensor:
        return torch.stack([weight * term(batch, tokens, photo) for weight, term in terms]).sum(0)

    return reward


def reference_reward(metric: type[CiderD | SentenceBleu], dataset: Dataset) -> Reward:
    """With EOS as a token. Without it, a caption that ends on "with a" would pay nothing for it."""
    score = metric(dataset.references(eos=True), dataset.device)

    def reward(batch: Batch, tokens: Tensor, photo: Tensor) -> Tensor:
        return score(tokens, send(batch.index, dataset.device)[photo]).to(batch.features.pooled)

    return reward


def embedding_reward(embedding: Embedding | None) -> Reward:
    """Ren et al., Eq. 7."""
    assert embedding is not None

    @torch.no_grad()
    def reward(batch: Batch, tokens: Tensor, photo: Tensor) -> Tensor:
        return embedding.similarity(batch.features, photo, tokens)

    return reward
