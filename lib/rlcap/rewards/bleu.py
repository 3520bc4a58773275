"""BLEU-4 (Papineni et al., 2002) of single captions, on token ids, as a reward."""

import torch
from torch import Tensor

from rlcap.data.batches import Dataset
from rlcap.models.embedding import Embedding
from rlcap.ngrams.counting import (
    ORDERS,
    ReferenceMetric,
    TokenIds,
    by_step,
    count,
    end_to_end,
    last_tokens,
)
from rlcap.rewards.base import Reward, reference_reward

TINY, SMALL = 1e-15, 1e-9  # pycocoevalcap adds these to what matched and to what was tried


class SentenceBleu(ReferenceMetric):
    """What pycocoevalcap gives each image. A caption with no 4-gram right earns almost nothing."""

    def __init__(self, references: TokenIds, device: torch.device) -> None:
        super().__init__(*end_to_end(references), device)

    @torch.inference_mode()
    def _score(self, tokens: Tensor, images: Tensor) -> Tensor:
        reference, _, words = self._references(images)
        own = by_step(tokens)
        tried = last_tokens(own) != 0  # (orders, steps, captions)
        most, ours = count(own, words).amax(dim=2), count(own, own[:, None])[:, :, 0]
        # An n-gram that the caption holds several times is met that often, so each counts less.
        matched = (most.minimum(ours).double() / ours.clamp(min=1) * tried).sum(dim=1)
        precision = ((matched + TINY) / (tried.sum(dim=1).double() + SMALL)).prod(dim=0)

        length, lengths = tokens.count_nonzero(dim=1), self._lengths[reference]
        nearest = (2 * (lengths - length).abs() + (lengths > length)).argmin(dim=0)  # or shorter
        ratio = (length.double() + TINY) / (lengths.gather(0, nearest[None])[0].double() + SMALL)
        return precision ** (1 / ORDERS) * (1 - 1 / ratio).clamp(max=0).exp()


def make_reward(dataset: Dataset, embedding: Embedding | None) -> Reward:
    return reference_reward(SentenceBleu, dataset)
