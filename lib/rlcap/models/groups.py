"""Rows that attend to one photo, side by side."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

EMPTY_PLACES = 10_000  # at most, before large groups are split


class RowGroups(NamedTuple):
    """Rows in groups of one photo each, so that a group shares one copy of the photo's keys."""

    photo: Tensor | None  # of each group; None if the groups are the photos themselves
    size: int  # places in a group
    places: tuple[Tensor, Tensor] | None = None  # each row's group and place, unless they fill all

    def of_photos(self, part: Tensor) -> Tensor:
        return part if self.photo is None else part.index_select(0, self.photo)

    def spread(self, rows: Tensor, groups: int) -> Tensor:
        """(groups, places, ...)."""
        if self.places is None:
            return rows.unflatten(0, (groups, self.size))
        return rows.new_zeros(groups, self.size, *rows.shape[1:]).index_put(self.places, rows)

    def collect(self, grouped: Tensor) -> Tensor:
        return grouped.flatten(0, 1) if self.places is None else grouped[self.places]


def group_rows(photo: Tensor, photos: int) -> RowGroups:
    so_far = functional.one_hot(photo, photos).cumsum(dim=0)
    place = so_far.gather(1, photo[:, None]).squeeze(1) - 1
    counts = so_far[-1]
    if (largest := int(counts.max())) * len(counts) - len(photo) <= EMPTY_PLACES:
        return RowGroups(None, largest, (photo, place))
    # A photo with far more rows than the others gets several groups.
    size = math.ceil(len(photo) / len(counts))
    groups = (counts + size - 1) // size
    first = groups.cumsum(dim=0) - groups
    places = first[photo] + place // size, place % size
    return RowGroups(torch.repeat_interleave(groups), size, places)
