"""CIDEr-D (Vedantam et al., 2015) on token ids, fast enough to be the reward at every step."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlcap.device import is_host

ORDERS = 4  # n-grams of one to four tokens
SIGMA = 6.0  # width of the length penalty
SCALE = 10.0
CAPTIONS_AT_ONCE = 512  # bounds the memory of a whole split's scores

# An n-gram's key is the place of its first n - 1 tokens in their table, then its last token.
# Four raw ids would overflow 64 bits, and a hash could collide.
_PREFIX = 1 << 31
_END = np.iinfo(np.int64).max


class _Table(NamedTuple):
    """The references' n-grams of one order. A last entry stands for all others."""

    keys: Tensor  # (n-grams + 1,), sorted
    idf: Tensor  # (n-grams + 1,)
    norms: Tensor  # (references,): the length of each one's tf-idf vector


class CiderD:
    """Scores captions against fixed references, which also give the document frequencies.

    `references` holds, for each image, its captions as token ids. Id 0 is padding. No shape depends
    on a value that only `device` knows, so scoring never makes the host wait for it.
    """

    def __init__(self, references: Sequence[Sequence[Sequence[int]]], device: torch.device) -> None:
        per_image = np.array([len(captions) for captions in references], dtype=np.int64)
        if not len(references) or not per_image.all():
            raise ValueError("CIDEr-D needs at least one image, and a reference for each")
        captions = list(chain.from_iterable(references))
        lengths = np.array([len(caption) for caption in captions], dtype=np.int64)
        tokens = np.fromiter(chain.from_iterable(captions), dtype=np.int64)

        def put(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).to(device)

        self._tables = [_Table(*map(put, t)) for t in _tabulate(tokens, lengths, per_image)]
        self._per_image, self._first = put(per_image), put(np.cumsum(per_image) - per_image)
        self._lengths, self._starts = put(lengths), put(np.cumsum(lengths) - lengths)
        self._tokens = put(np.append(tokens, -1).astype(np.int32))  # the last matches nothing
        self._most, self._longest = int(per_image.max()), int(lengths.max())

    def __call__(self, tokens: Tensor, images: Tensor) -> Tensor:
        """Score `tokens` (captions, steps), padded on the right, for `images` (captions,)."""
        parts = zip(tokens.split(CAPTIONS_AT_ONCE), images.split(CAPTIONS_AT_ONCE), strict=True)
        return torch.cat([self._score(*part) for part in parts])

    def _score(self, tokens: Tensor, images: Tensor) -> Tensor:
        reference, real, words = self._references(images)
        own = tokens.T.contiguous().int()  # (steps, captions)
        # Entry [j, i] says whether an n-gram at the caption's place i is also at place j.
        in_reference = words[:, None] == own[:, None]  # (length, steps, references, captions)
        in_own = own[:, None] == own  # (steps, steps, captions)

        similarity = torch.zeros_like(reference, dtype=torch.float64)
        place = torch.zeros_like(own, dtype=torch.int64)
        for extra, table in enumerate(self._tables):
            if extra:  # two neighbouring n-grams match, so the longer one does
                in_reference = in_reference[:-1, :-1] & in_reference[1:, 1:]
                in_own, place = in_own[:-1, :-1] & in_own[1:, 1:], place[:-1]
            key = place * _PREFIX + own[extra:]
            place = torch.searchsorted(table.keys, key)
            place = torch.where(table.keys[place] == key, place, len(table.keys) - 1)
            weight = table.idf[place].square_() * (own[extra:] != 0)

            ours, theirs = (
                x.sum(dim=0, dtype=torch.int16).double() for x in (in_own, in_reference)
            )
            # An n-gram that the caption holds several times is met that often, so each counts less.
            dot = (theirs.minimum(ours[:, None]) * theirs * (weight / ours)[:, None]).sum(dim=0)
            norms = (weight * ours).sum(dim=0).sqrt_() * table.norms[reference]
            similarity += dot / torch.where(norms > 0, norms, 1)

        # pycocoevalcap counts length in bigrams. That changes the gap only when one side is empty,
        # and then the similarity is zero anyway.
        gap = ((own != 0).sum(dim=0) - self._lengths[reference]).double()
        similarity *= torch.exp(-gap.square() / (2 * SIGMA**2))
        return SCALE * similarity.sum(dim=0) / (ORDERS * real.sum(dim=0))

    def _references(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each caption's references, (references, captions): their numbers, and which are real.
        Then their tokens, (length, references, captions)."""
        device, count = images.device, self._per_image[images]
        nth = torch.arange(int(count.max()) if is_host(device) else self._most, device=device)
        real = nth[:, None] < count
        reference = self._first[images] + nth[:, None] * real
        lengths = self._lengths[reference] * real
        longest = int(lengths.max()) if is_host(device) else self._longest
        place = torch.arange(longest, device=device)[:, None, None]
        words = self._tokens.take(torch.where(place < lengths, self._starts[reference] + place, -1))
        return reference, real, words


def _tabulate(
    tokens: np.ndarray, lengths: np.ndarray, per_image: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The parts of a `_Table` for each order, from the references laid end to end."""
    image_of = np.repeat(np.arange(len(per_image)), per_image)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    ends = np.cumsum(lengths)
    starts, places = np.arange(len(tokens)), np.zeros(len(tokens), dtype=np.int64)
    for extra in range(ORDERS):
        fits = starts + extra < ends[owners]
        starts, owners = starts[fits], owners[fits]
        keys, places = np.unique(
            places[fits] * _PREFIX + tokens[starts + extra], return_inverse=True
        )
        keys = np.append(keys, _END)

        entries, counts = np.unique(owners * len(keys) + places, return_counts=True)
        reference, place = np.divmod(entries, len(keys))
        in_images, _ = np.unique(image_of[reference] * len(keys) + place, return_counts=True)
        frequency = np.bincount(in_images % len(keys), minlength=len(keys))
        idf = np.log(len(per_image) / np.maximum(1, frequency))
        squares = np.bincount(reference, (counts * idf[place]) ** 2, minlength=len(lengths))
        yield keys, idf, np.sqrt(squares)
