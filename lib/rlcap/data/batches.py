"""Photos of some splits, with their captions in memory and their features streamed from disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from rlcap.data.features import Features
from rlcap.data.prepared import Example
from rlcap.data.store import FeatureStore
from rlcap.data.vocabulary import PAD, Vocabulary


@dataclass(frozen=True)
class Batch:
    index: Tensor  # (photos,): their places in the dataset
    features: Features
    tokens: Tensor  # (captions, steps): every reference of these photos
    photo: Tensor  # (captions,): each one's row in `features`


class Dataset:
    def __init__(
        self,
        examples: Sequence[Example],
        store: FeatureStore,
        vocabulary: Vocabulary,
        max_length: int,
        regions: bool,
        device: torch.device,
    ) -> None:
        """Photos that feature extraction had to skip are left out."""
        row_of = {photo: row for row, photo in enumerate(store.ids)}
        self.examples = [example for example in examples if str(example.id) in row_of]
        self.rows = [row_of[str(example.id)] for example in self.examples]
        self.store = store
        self.vocabulary = vocabulary
        self.max_length = max_length
        self.regions = regions
        self.device = device

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def tokens(self) -> tuple[Tensor, ...]:
        """For each photo its references, (captions, max_length)."""
        captions = [caption for example in self.examples for caption in example.tokens]
        table = np.full((len(captions), self.max_length), PAD, dtype=np.int64)
        for row, caption in zip(table, captions, strict=True):
            ids = self.vocabulary.encode(caption, self.max_length)
            row[: len(ids)] = ids
        return torch.from_numpy(table).split([len(example.tokens) for example in self.examples])

    def references(self, eos: bool) -> list[list[list[int]]]:
        """Whole references for CIDEr-D, in which unknown words stay distinct."""
        return self.vocabulary.encode_references((e.tokens for e in self.examples), eos)

    def in_order(self, size: int) -> tuple[Tensor, ...]:
        return torch.arange(len(self)).split(size)

    def shuffled(self, size: int, seed: int, epoch: int) -> tuple[Tensor, ...]:
        """An epoch's batches. They follow from the arguments alone, so a run can resume in one."""
        return torch.from_numpy(np.random.default_rng([seed, epoch]).permutation(len(self))).split(
            size
        )

    def features(self, index: Tensor) -> Features:
        return self.store.read([self.rows[i] for i in index.tolist()], self.regions).to(self.device)

    def batch(self, index: Tensor) -> Batch:
        references = [self.tokens[i] for i in index.tolist()]
        photo = torch.repeat_interleave(torch.tensor([len(tokens) for tokens in references]))
        tokens = torch.cat(references)
        tokens = tokens[:, (tokens != PAD).any(dim=0)]
        return Batch(index, self.features(index), tokens.to(self.device), photo.to(self.device))
