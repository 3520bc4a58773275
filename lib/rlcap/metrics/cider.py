"""CIDEr-D (Vedantam et al., 2015) on token ids, fast enough to be the reward at every step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

ORDERS = 4  # n-grams of one to four tokens
SIGMA = 6.0  # width of the length penalty
SCALE = 10.0
_TOKEN_BITS = 31


@dataclass(frozen=True)
class _Table:
    """The references' n-grams of one order. An n-gram's number is its place in `keys`."""

    keys: np.ndarray  # (n-grams,) sorted; see `_extend`
    idf: np.ndarray  # (n-grams,)
    entries: np.ndarray  # sorted: reference * len(keys) + number, for each n-gram of a reference
    counts: np.ndarray  # how often each entry's n-gram occurs in its reference
    norms: np.ndarray  # (references,) length of the tf-idf vector


class CiderD:
    """Scores captions against fixed references, which also give the document frequencies.

    `references` holds, for each image, its captions as token ids. Id 0 is padding.
    """

    def __init__(self, references: Sequence[Sequence[Sequence[int]]]) -> None:
        self._per_image = np.array([len(captions) for captions in references], dtype=np.int64)
        if not len(references) or not self._per_image.all():
            raise ValueError("CIDEr-D needs at least one image, and a reference for each")
        self._first = np.cumsum(self._per_image) - self._per_image
        self._max_idf = np.log(len(references))  # also that of an n-gram in no reference

        captions = list(chain.from_iterable(references))
        self._lengths = np.array([len(caption) for caption in captions], dtype=np.int64)
        tokens = np.fromiter(chain.from_iterable(captions), dtype=np.int64)
        image_of = np.repeat(np.arange(len(references)), self._per_image)
        self._tables = [
            self._tabulate(keys, numbers, owners, image_of)
            for keys, numbers, owners in _ngrams(tokens, self._lengths)
        ]

    def _tabulate(
        self, keys: np.ndarray, numbers: np.ndarray, owners: np.ndarray, image_of: np.ndarray
    ) -> _Table:
        entries, counts = np.unique(owners * len(keys) + numbers, return_counts=True)
        reference, number = np.divmod(entries, len(keys))
        in_images, _ = np.unique(image_of[reference] * len(keys) + number, return_counts=True)
        idf = self._max_idf - np.log(np.bincount(in_images % len(keys), minlength=len(keys)))
        squares = np.bincount(reference, (counts * idf[number]) ** 2, minlength=len(image_of))
        return _Table(keys, idf, entries, counts.astype(np.int32), np.sqrt(squares))

    def __call__(self, tokens: np.ndarray, images: np.ndarray) -> np.ndarray:
        """Score `tokens` (captions, steps), padded on the right, for `images` (captions,)."""
        lengths = np.count_nonzero(tokens, axis=1)
        per_caption = self._per_image[images]
        # A pair is a caption with one of its image's references.
        first_pair = np.cumsum(per_caption) - per_caption
        pair_caption, nth = _fan_out(per_caption)
        pair_reference = self._first[images][pair_caption] + nth
        similarity = np.zeros(len(pair_caption))

        known = np.zeros(1, dtype=np.int64)  # the table's number for each of the batch's n-grams
        ngrams = _ngrams(tokens[tokens != 0].astype(np.int64), lengths)
        for table, (keys, numbers, owners) in zip(self._tables, ngrams, strict=True):
            if not len(keys) or not len(table.keys):
                break
            prefix, last = np.divmod(keys, 1 << _TOKEN_BITS)
            known = _find(table.keys, _extend(known[prefix], last))
            entries, counts = np.unique(owners * len(keys) + numbers, return_counts=True)
            caption, number = np.divmod(entries, len(keys))
            number = known[number]
            idf = np.where(number >= 0, table.idf[number], self._max_idf)
            norms = np.sqrt(np.bincount(caption, (counts * idf) ** 2, minlength=len(tokens)))

            # Look up each known n-gram of a caption in each of that caption's references.
            entry, nth = _fan_out(np.where(number >= 0, per_caption[caption], 0))
            pair = first_pair[caption[entry]] + nth
            place = _find(table.entries, pair_reference[pair] * len(table.keys) + number[entry])
            theirs = np.where(place >= 0, table.counts[place], 0)
            clipped = np.minimum(counts[entry], theirs) * theirs * idf[entry] ** 2
            dot = np.bincount(pair, clipped, minlength=len(similarity))
            both = norms[pair_caption] * table.norms[pair_reference]
            similarity += dot / np.where(both > 0, both, 1)

        # pycocoevalcap counts length in bigrams. That changes the gap only when one side is empty,
        # and then the similarity is zero anyway.
        gap = lengths[pair_caption] - self._lengths[pair_reference]
        similarity *= np.exp(-(gap**2) / (2 * SIGMA**2))
        total = np.bincount(pair_caption, similarity, minlength=len(tokens))
        return SCALE * total / (ORDERS * per_caption)


def _ngrams(
    tokens: np.ndarray, lengths: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Number the n-grams of captions laid end to end, one order at a time.

    Yields the sorted distinct keys and, for each occurrence, its number and its caption.
    """
    owners, offsets = _fan_out(lengths)
    starts = np.arange(len(tokens))
    numbers = np.zeros(len(tokens), dtype=np.int64)
    for extra in range(ORDERS):
        starts_fit = offsets[starts] + extra < lengths[owners[starts]]
        starts, prefixes = starts[starts_fit], numbers[starts_fit]
        keys, numbers = np.unique(_extend(prefixes, tokens[starts + extra]), return_inverse=True)
        yield keys, numbers, owners[starts]


def _extend(prefixes: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """An n-gram's key: the number of its first n - 1 tokens, then its last token.

    Four raw ids would overflow 64 bits, and a hash could collide. An unknown prefix, -1, gives a
    negative key, which no table holds.
    """
    return (prefixes << _TOKEN_BITS) + tokens


def _find(ordered: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The place of each wanted value in a sorted array, or -1."""
    place = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[place] == wanted, place, -1)


def _fan_out(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups laid end to end: each member's group, and its place in that group."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    return group, np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]
