"""CIDEr-D (Vedantam et al., 2015) on token ids, fast enough to be the reward at every step."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rlcap.device import is_host

ORDERS = 4  # n-grams of one to four tokens
SIGMA = 6.0  # width of the length penalty
SCALE = 10.0
CAPTIONS_AT_ONCE = 512  # bounds the memory of a whole split's scores

# An n-gram's key is the place of its first n - 1 tokens in their table, then its last token.
# Four raw ids would overflow 64 bits, and a hash could collide.
_PREFIX = 1 << 31
_END = np.iinfo(np.int64).max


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

        keys, idf, norms = zip(*_tabulate(tokens, lengths, per_image), strict=True)
        self._keys = [put(part) for part in keys]
        self._weights = put(np.concatenate(idf) ** 2)
        self._offsets = put(np.cumsum([0, *map(len, keys[:-1])]))[:, None, None]
        self._norms = put(np.stack(norms))  # (orders, references)
        self._per_image, self._first = put(per_image), put(np.cumsum(per_image) - per_image)
        self._lengths, self._starts = put(lengths), put(np.cumsum(lengths) - lengths)
        self._tokens = put(np.append(tokens, -1).astype(np.int32))  # the last matches nothing
        self._most, self._longest = int(per_image.max()), int(lengths.max())

    def __call__(self, tokens: Tensor, images: Tensor) -> Tensor:
        """Score `tokens` (captions, steps), padded on the right, for `images` (captions,)."""
        parts = zip(tokens.split(CAPTIONS_AT_ONCE), images.split(CAPTIONS_AT_ONCE), strict=True)
        return torch.cat([self._score(*part) for part in parts])

    @torch.inference_mode()
    def _score(self, tokens: Tensor, images: Tensor) -> Tensor:
        reference, real, words = self._references(images)
        own = functional.pad(tokens.T, (0, 0, 0, ORDERS)).int().contiguous()
        # For the n-gram of each order that starts at each step: (orders, steps, ..., captions).
        weight, theirs, ours = self._weigh(own), _count(own, words), _count(own, own[:, None])
        # An n-gram that the caption holds several times is met that often, so each counts less.
        share = weight[:, :, None] / ours.clamp(min=1)
        dot = (theirs.minimum(ours).mul_(theirs).double().mul_(share)).sum(dim=1)
        norms = (weight[:, :, None] * ours).sum(dim=1).sqrt_() * self._norms[:, reference]
        similarity = dot.div_(norms).nan_to_num_(0).sum(dim=0)  # 0 / 0 where one has no n-grams

        # pycocoevalcap counts length in bigrams. That changes the gap only when one side is empty,
        # and then the similarity is zero anyway.
        gap = (tokens.count_nonzero(dim=1) - self._lengths[reference]).double()
        similarity *= gap.square_().div_(-2 * SIGMA**2).exp_()
        return similarity.sum(dim=0).div_(real.sum(dim=0)).mul_(SCALE / ORDERS)

    def _weigh(self, own: Tensor) -> Tensor:
        """The squared idf of each n-gram, and zero for those that run into the padding."""
        ends = own.unfold(0, ORDERS, 1).permute(2, 0, 1).long().contiguous()
        places: list[Tensor] = []
        for keys, end in zip(self._keys, ends, strict=True):
            key = end.add(places[-1], alpha=_PREFIX) if places else end
            place = torch.searchsorted(keys, key)
            places.append(place.masked_fill_(keys.take(place) != key, len(keys) - 1))
        return self._weights.take(torch.stack(places).add_(self._offsets)).masked_fill_(
            ends == 0, 0
        )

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


def _count(own: Tensor, others: Tensor) -> Tensor:
    """How often each n-gram of `own` occurs in `others`, (length, references, captions)."""
    steps = len(own) - (ORDERS - 1)
    same = others[:, None] == own[:, None]  # entry [j, i]: place j there is place i here
    counts = []
    for extra in range(ORDERS):
        if extra:  # two neighbouring n-grams match, so the longer one does
            same = same[:-1, :-1] & same[1:, 1:]
        counts.append(same[:, :steps].sum(dim=0, dtype=torch.int32))
    return torch.stack(counts)


def _tabulate(
    tokens: np.ndarray, lengths: np.ndarray, per_image: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each order, from the references laid end to end: their n-grams' sorted keys and idf, with
    a last entry that stands for all others, and the length of each reference's tf-idf vector."""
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
