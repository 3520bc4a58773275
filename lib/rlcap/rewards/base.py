"""What a reward is, and how one that compares with the references is made."""

from collections.abc import Callable

from torch import Tensor

from rlcap.data.batches import Batch, Dataset
from rlcap.ngrams.counting import ReferenceMetric

# The reward of each caption, from its tokens, (captions, steps), and its row in the batch.
Reward = Callable[[Batch, Tensor, Tensor], Tensor]


def reference_reward(metric: Callable[..., ReferenceMetric], dataset: Dataset) -> Reward:
    """With EOS as a token. Without it, a caption that ends on "with a" would pay nothing for it."""
    score = metric(dataset.references(eos=True), dataset.device)

    def reward(batch: Batch, tokens: Tensor, photo: Tensor) -> Tensor:
        return score(tokens, batch.index[photo]).to(batch.features.pooled)

    return reward
