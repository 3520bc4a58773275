"""Counting n-grams of token ids, for the metrics that serve as rewards. Id 0 is padding."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rlcap.runtime.device import is_host

ORDERS = 4  # n-grams of one to four tokens
CAPTIONS_AT_ONCE = 512
# Captions are padded to the most references that any of them has, which may be a thousand.
BYTES_AT_ONCE = 1 << 27
BYTES_OF_COUNTS = 100  # for each step of a caption and each reference

TokenIds = Sequence[Sequence[Sequence[int]]]  # for each image, its captions


class ReferenceMetric:
    """Scores captions against fixed references.

    No shape depends on a value that only `device` knows, so scoring never makes the host wait.
    """

    def __init__(
        self, tokens: np.ndarray, lengths: np.ndarray, per_image: np.ndarray, device: torch.device
    ) -> None:
        def put(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).to(device)

        self._per_image, self._first = put(per_image), put(np.cumsum(per_image) - per_image)
        self._lengths, self._starts = put(lengths), put(np.cumsum(lengths) - lengths)
        self._tokens = put(np.append(tokens, -1).astype(np.int32))  # the last matches nothing
        self._most, self._longest = int(per_image.max()), int(lengths.max())

    def __call__(self, tokens: Tensor, images: Tensor) -> Tensor:
        """Score `tokens` (captions, steps), padded on the right, for `images` (captions,)."""
        parts = zip(tokens.split(CAPTIONS_AT_ONCE), images.split(CAPTIONS_AT_ONCE), strict=True)
        return torch.cat([self._score_in_parts(*part) for part in parts])

    def _score_in_parts(self, tokens: Tensor, images: Tensor) -> Tensor:
        size = tokens.numel() * (2 * self._longest + BYTES_OF_COUNTS)  # for one reference each
        fits = size * self._most <= BYTES_AT_ONCE
        if not fits and is_host(images.device):
            fits = size * int(self._per_image[images].max()) <= BYTES_AT_ONCE
        if fits or len(tokens) == 1:
            return self._score(tokens, images)
        halves = zip(tokens.chunk(2), images.chunk(2), strict=True)
        return torch.cat([self._score_in_parts(*half) for half in halves])

    def _score(self, tokens: Tensor, images: Tensor) -> Tensor:
        raise NotImplementedError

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


def end_to_end(references: TokenIds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All their tokens, each caption's length, and how many captions each image has."""
    per_image = np.array([len(captions) for captions in references], dtype=np.int64)
    if not len(references) or not per_image.all():
        raise ValueError("a metric needs at least one image, and a reference for each")
    captions = list(chain.from_iterable(references))
    lengths = np.array([len(caption) for caption in captions], dtype=np.int64)
    return np.fromiter(chain.from_iterable(captions), dtype=np.int64), lengths, per_image


def by_step(tokens: Tensor) -> Tensor:
    """(steps, captions), with padding enough for an n-gram to start at every step."""
    return functional.pad(tokens.T, (0, 0, 0, ORDERS)).int().contiguous()


def last_tokens(own: Tensor) -> Tensor:
    """Of the n-gram of each order that starts at each step, (orders, steps, captions)."""
    return own.unfold(0, ORDERS, 1).permute(2, 0, 1).long().contiguous()


def count(own: Tensor, others: Tensor) -> Tensor:
    """How often each n-gram of `own` occurs in `others`, (length, references, captions)."""
    steps = len(own) - (ORDERS - 1)
    same = others[:, None] == own[:, None]  # entry [j, i]: place j there is place i here
    counts = []
    for extra in range(ORDERS):
        if extra:  # two neighbouring n-grams match, so the longer one does
            same = same[:-1, :-1] & same[1:, 1:]
        counts.append(same[:, :steps].sum(dim=0, dtype=torch.int32))
    return torch.stack(counts)
