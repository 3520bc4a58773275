"""CIDEr's weight for each n-gram: the fewer images' references hold it, the more it counts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from rlcap.errors import UserError
from rlcap.files import atomic
from rlcap.ngrams.counting import ORDERS, TokenIds, end_to_end, last_tokens

# An n-gram's key is the place of its first n - 1 tokens in their table, then its last token.
# Four raw ids would overflow 64 bits, and a hash could collide.
_PREFIX = 1 << 31
_END = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Frequencies:
    """For each order: the n-grams' sorted keys, and their squared idf. The last of each stands
    for all n-grams that are not listed."""

    keys: Sequence[Tensor]
    weights: Sequence[Tensor]
    is_long: bool = False  # whether the captions are, so that consensus goes by CIDEr-R

    @classmethod
    def of(cls, references: TokenIds, is_long: bool = False) -> "Frequencies":
        """To keep. What only one image has is left out, as it weighs the same as what none has."""
        tables, moved = [], None
        for keys, idf, _ in tabulate(*end_to_end(references)):
            kept = np.flatnonzero(idf < idf[-1])
            short = keys[kept]
            if moved is not None:
                short = np.searchsorted(moved, short // _PREFIX) * _PREFIX + short % _PREFIX
            tables.append((np.append(short, _END), np.append(idf[kept], idf[-1]) ** 2))
            moved = kept
        listed, weights = (list(map(torch.from_numpy, each)) for each in zip(*tables, strict=True))
        return cls(listed, weights, is_long)

    def save(self, path: Path) -> None:
        tensors = {f"keys.{order}": part for order, part in enumerate(self.keys)}
        tensors |= {f"weights.{order}": part for order, part in enumerate(self.weights)}
        if self.is_long:
            tensors["long"] = torch.tensor(True)
        with atomic(path) as partial:
            partial.write_bytes(save(tensors))

    @classmethod
    def load(cls, path: Path) -> "Frequencies":
        problem = UserError(f"{path}: missing or damaged, and consensus needs it")
        try:
            stored = load_file(path)
            tables = [(stored[f"keys.{n}"], stored[f"weights.{n}"]) for n in range(ORDERS)]
        except (SafetensorError, OSError, KeyError):
            raise problem from None
        for keys, weights in tables:
            is_table = (
                keys.ndim == 1 and keys.shape == weights.shape and keys[-1:].tolist() == [_END]
            )
            if not (is_table and keys.equal(keys.sort().values) and weights.isfinite().all()):
                raise problem
        listed = [keys.long() for keys, _ in tables]
        return cls(listed, [weights.double() for _, weights in tables], "long" in stored)

    def weigh(self, own: Tensor) -> Tensor:
        """For each n-gram of `own`, (orders, steps, captions). Zero if it runs into the padding."""
        ends, place, found = last_tokens(own), None, []
        for keys, weights, end in zip(self.keys, self.weights, ends, strict=True):
            key = end if place is None else end.add(place, alpha=_PREFIX)
            place = torch.searchsorted(keys, key)
            found.append(weights.take(place.masked_fill_(keys.take(place) != key, len(keys) - 1)))
        return torch.stack(found).masked_fill_(ends == 0, 0)


def tabulate(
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
