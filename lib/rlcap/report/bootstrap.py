"""The bootstrap over photos. All figures share their resamples, so any difference is paired."""

from collections.abc import Iterable, Sequence

import numpy as np

from rlcap.scoring.corpus import Counts, from_totals

# A figure's draws are an array of (seeds, 1 + resamples): its value on the split itself, and then
# on each resample. Arithmetic on draws gives the draws of a difference, or of any other statistic.
Draws = np.ndarray
PhotoId = int | str


class Bootstrap:
    def __init__(self, ids: Iterable[PhotoId], resamples: int) -> None:
        """`ids` names every photo that any variant has. An encoder may have had to skip some."""
        self.column = {photo: i for i, photo in enumerate(sorted(set(ids), key=str))}
        size = len(self.column)
        drawn = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), resamples)
        self.weights = np.vstack([np.ones(size), drawn])  # how often each photo counts

    def totals(self, ids: Sequence[PhotoId], rows: np.ndarray) -> np.ndarray:
        """The sums of `rows`, one for each of `ids`, over the split and over each resample."""
        table = np.zeros((len(self.column), rows.shape[1]))
        table[[self.column[photo] for photo in ids]] = rows
        return self.weights @ table

    def scores(self, ids: Sequence[PhotoId], seeds: Sequence[Counts]) -> dict[str, Draws]:
        """Each resample is scored as a corpus, from its summed counts."""
        each = [
            from_totals({metric: self.totals(ids, np.array(rows)) for metric, rows in own.items()})
            for own in seeds
        ]
        return {name: np.stack([scores[name] for scores in each]) for name in each[0]}
