"""SigLIP's cosine between a caption and its photo. The run's features are the photo's side."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from rlcap.data.batches import Batch, Dataset
from rlcap.models.embedding import Embedding
from rlcap.rewards.base import Reward
from rlcap.text.siglip import TextTower

MOST_KEPT = 50_000  # captions' vectors, which take 3 kB each


def make_reward(dataset: Dataset, embedding: Embedding | None) -> Reward:
    encoder, known = dataset.store.encoder, dict[str, Tensor]()
    model = str(Path(encoder["source"]).parent) if encoder.get("source") else encoder["model"]
    tower = TextTower(model, encoder.get("revision"), dataset.device)

    def reward(batch: Batch, tokens: Tensor, photo: Tensor) -> Tensor:
        captions = list(map(dataset.vocabulary.write, tokens.tolist()))
        if len(known) > MOST_KEPT:
            known.clear()
        for caption in captions:
            # One by one: in a batch, its last bits would depend on the others, and so on a resume.
            if caption not in known:
                known[caption] = tower([caption])[0]
        photos = functional.normalize(batch.features.pooled, dim=1)[photo]
        return (photos * torch.stack([known[caption] for caption in captions])).sum(dim=1)

    return reward
