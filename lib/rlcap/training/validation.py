"""What each kind of network is judged by. The first score chooses the checkpoint."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rlcap.data.batches import Dataset
from rlcap.decoding.building import build_search
from rlcap.decoding.quality import CaptionQuality
from rlcap.models.model import Model
from rlcap.settings.decoders import Decoder

PHOTOS_AT_ONCE = 100
SHOWN = 4  # validation photos whose captions go with the curves


class Validated(NamedTuple):
    scores: dict[str, float]
    shown: dict[str, str]  # the captions of the first few photos, by id
    captions: Sequence[str] = ()  # of all, as tokens joined by spaces


# It is given the networks by role, since they may be running averages of the ones in training.
Validation = Callable[[nn.ModuleDict], Validated]


def trained_model(networks: nn.ModuleDict, decoder: Decoder, train: Dataset) -> Model:
    """It has no folder yet."""
    parts = train.vocabulary, train.store.encoder, train.max_length, decoder
    return Model(
        Path(), networks, *parts, probe=train.store.probe, frequencies=lambda: train.frequencies
    )


def captioning(decoder: Decoder, train: Dataset, val: Dataset) -> Validation:
    quality = CaptionQuality(val)

    def validate(networks: nn.ModuleDict) -> Validated:
        tokens = build_search(decoder, [trained_model(networks, decoder, train)]).over(val)
        rows = tokens.tolist()
        first = zip(val.examples, rows[:SHOWN], strict=False)
        shown = {str(example.id): val.spelling.write(row) for example, row in first}
        return Validated(quality(tokens), shown, list(map(val.spelling.decode, rows)))

    return validate


def both(first: Validation, second: Validation) -> Validation:
    def validate(networks: nn.ModuleDict) -> Validated:
        found = first(networks)
        return found._replace(scores=found.scores | second(networks).scores)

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
    def validate(networks: Any) -> Validated:
        embedding = networks["embedding"]
        photos, captions, owners = [], [], []
        for index in dataset.in_order(PHOTOS_AT_ONCE):
            batch = dataset.batch(index)
            photos.append(embedding.photos(batch.features))
            captions.append(embedding.captions(batch.tokens))
            owners.append(batch.photo + int(index[0]))
        return Validated(recalls(torch.cat(photos) @ torch.cat(captions).T, torch.cat(owners)), {})

    return validate
