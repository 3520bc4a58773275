"""The entries of a padded table that are computed. A CPU takes the real ones alone. A GPU takes
them all, so that no shape depends on a value and the host never waits."""

import torch
from torch import Tensor

from rlcap.runtime.device import is_host


class Places:
    def __init__(self, real: Tensor) -> None:
        """`real` is (rows, steps)."""
        self.real = real
        self.index: tuple[Tensor, Tensor] | None = None
        if is_host(real.device):
            rows, steps = real.nonzero(as_tuple=True)
            self.index = rows, steps

    def take(self, table: Tensor) -> Tensor:
        """A row for each place, of a table that starts with (rows, steps)."""
        return table.flatten(0, 1) if self.index is None else table[self.index]

    def each(self, by_row: Tensor) -> Tensor:
        """For each place, what `by_row` holds for its row."""
        if self.index is None:
            return by_row.repeat_interleave(self.real.size(1), dim=0)
        return by_row.index_select(0, self.index[0])

    def spread(self, values: Tensor) -> Tensor:
        """The table of one number for each place. It is zero where nothing is real."""
        if self.index is None:
            return values.view(self.real.shape).masked_fill(~self.real, 0)
        return values.new_zeros(self.real.shape).index_put(self.index, values)

    def fill(self, table: Tensor, value: int) -> Tensor:
        """`table`, with `value` at the places that are computed although they are not real."""
        return table.masked_fill(~self.real, value) if self.index is None else table


def mean_where(real: Tensor, values: Tensor) -> Tensor:
    """Zero if nothing is real."""
    return torch.where(real, values, 0).sum() / real.sum().clamp(min=1)
