"""CIDEr-D, the reward of Huang et al."""

from rlcap.data.batches import Dataset
from rlcap.models.embedding import Embedding
from rlcap.ngrams.cider import CiderD
from rlcap.rewards.base import Reward, reference_reward


def make_reward(dataset: Dataset, embedding: Embedding | None) -> Reward:
    return reference_reward(CiderD, dataset)
