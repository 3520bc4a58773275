"""What each kind of network is judged by. The first score chooses the checkpoint."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcap.config import Decoder
from rlcap.data.batches import Dataset
from rlcap.data.vocabulary import EOS, PAD
from rlcap.decoding.decode import Search
from rlcap.metrics.cider import CiderD
from rlcap.metrics.endings import bad_ending_share
from rlcap.metrics.frequencies import Frequencies
from rlcap.training.value import ValuePretraining, visited_states

PHOTOS_AT_ONCE = 100

# It is given the networks by role, since they may be running averages of the ones in training.
Validation = Callable[[dict[str, Any]], dict[str, float]]


@lru_cache(maxsize=1)  # each trial of a decoder asks again
def training_frequencies(train: Dataset) -> Frequencies:
    return Frequencies.of(train.references(eos=False))


def caption_quality(dataset: Dataset, decoder: Decoder, train: Dataset) -> Validation:
    """CIDEr as evaluation computes it: with this split's document frequencies, and no EOS."""
    cider = CiderD(dataset.references(eos=False), torch.device("cpu"))
    frequencies = training_frequencies(train) if decoder.method == "consensus" else None

    def validate(networks: dict[str, Any]) -> dict[str, float]:
        policy, critic = networks["policy"], networks.get("critic")
        search = Search(decoder, dataset.max_length, policy, critic, frequencies=frequencies)
        tokens = search.over(dataset)
        words = tokens.masked_fill(tokens == EOS, PAD)
        captions = [dataset.vocabulary.decode(row).split() for row in words.tolist()]
        return {
            "cider": float(cider(words, torch.arange(len(words))).mean()),
            "words": float(np.mean([len(caption) for caption in captions])),
            "bad_endings": bad_ending_share(captions),
        }

    return validate


def recalls(similarity: Tensor, photo: Tensor) -> dict[str, float]:
    """Recall at 1, 5 and 10 both ways, from (photos, captions). A tie counts as a loss."""
    own = torch.arange(len(similarity), device=photo.device)[:, None] == photo
    true = similarity.gather(0, photo[None])[0]
    best = true.new_zeros(len(similarity)).scatter_reduce(
        0, photo, true, "amax", include_self=False
    )
    rivals = {
        "caption": ((similarity >= best[:, None]) & ~own).sum(dim=1),
        "photo": ((similarity >= true) & ~own).sum(dim=0),
    }
    found = {
        f"{sought}_recall_{k}": (ahead < k).float().mean().item()
        for sought, ahead in rivals.items()
        for k in (1, 5, 10)
    }
    return {"mean_recall": sum(found.values()) / len(found), **found}


def retrieval(dataset: Dataset) -> Validation:
    def validate(networks: dict[str, Any]) -> dict[str, float]:
        embedding = networks["embedding"]
        photos, captions, owners = [], [], []
        for index in dataset.in_order(PHOTOS_AT_ONCE):
            batch = dataset.batch(index)
            photos.append(embedding.photos(batch.features))
            captions.append(embedding.captions(batch.tokens))
            owners.append(batch.photo + int(index[0]))
        return recalls(torch.cat(photos) @ torch.cat(captions).T, torch.cat(owners))

    return validate


def value_fit(dataset: Dataset, pretraining: ValuePretraining) -> Validation:
    """How much of the reward's variance the values explain, over all states of fixed samples."""
    parts = dataset.in_order(PHOTOS_AT_ONCE)
    samples = [pretraining.sample(dataset.batch(index), samples=1) for index in parts]

    def validate(networks: dict[str, Any]) -> dict[str, float]:
        critic, values, rewards = networks["critic"].of(pretraining.policy), [], []
        for index, (photo, tokens, reward) in zip(parts, samples, strict=True):
            states = visited_states(tokens)
            values.append(critic.values(dataset.features(index), photo, tokens, states)[states])
            rewards.append(reward[:, None].expand_as(states)[states])
        value, target = torch.cat(values), torch.cat(rewards)
        error, variance = target - value, target.var(correction=0).clamp(min=1e-12)
        # R² chooses: unlike explained variance it sees an offset, which Eq. 10 pays for each word.
        return {
            "r_squared": (1 - error.square().mean() / variance).item(),
            "explained_variance": (1 - error.var(correction=0) / variance).item(),
            "mean_value": value.mean().item(),
        }

    return validate
