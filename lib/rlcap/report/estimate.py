"""How far a figure could be from its value over all photos and all seeds.

Two variances add up: the bootstrap's over photos, and that between the seeds. The second rests on
very few numbers, which Student's t allows for. How a seed fares on a particular photo is in both,
so the sum errs on the wide side.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

from rlcap.report.bootstrap import Draws

ALPHA = 0.05
LEAST_ALPHA = 1e-12  # a smaller p-value is given as 0


class Variance(NamedTuple):
    size: float
    freedom: float  # the degrees of freedom with which it was estimated

    def plus(self, other: "Variance", power: int = 1) -> "Variance":
        """A `power` of 2 gives Welch's degrees of freedom, which are too many if a few seeds have
        agreed by luck."""
        total = self.size + other.size
        shares = ((v.size / total) ** power / v.freedom for v in (self, other) if v.size)
        return Variance(total, 1 / sum(shares) if total else math.inf)

    def reach(self, alpha: float) -> float:
        """Half the width of an interval that misses the truth with the chance `alpha`."""
        return math.sqrt(self.size) * float(stdtrit(self.freedom, 1 - alpha / 2))

    def p_value(self, value: float) -> float:
        """The chance of a figure this far from zero, to either side, if the truth is zero."""
        if not self.size:
            return float(value == 0)
        return 2 * float(stdtr(self.freedom, -abs(value) / math.sqrt(self.size)))


class Bound(NamedTuple):
    """Banerjee's bound for a sum of variances, in which each has its own Student's t."""

    parts: tuple[Variance, ...]

    def reach(self, alpha: float) -> float:
        return math.hypot(*(part.reach(alpha) for part in self.parts))

    def p_value(self, value: float) -> float:
        """The `alpha` at which the interval reaches zero."""
        if not value or self.reach(LEAST_ALPHA) <= abs(value):
            return float(value == 0)
        return float(brentq(lambda alpha: self.reach(alpha) - abs(value), LEAST_ALPHA, 1))


def both(photos: Variance, seeds: Variance, power: int = 1) -> Variance | Bound:
    """Two seeds so often agree by luck that pooled degrees of freedom would miss twice as often as
    they claim."""
    return Bound((photos, seeds)) if seeds.freedom == 1 else photos.plus(seeds, power)


def over_photos(draws: Draws, photos: int) -> Variance:
    """Of the mean over seeds. Resampling understates a variance as dividing by n does."""
    means, freedom = draws[:, 1:].mean(axis=0), max(1, photos - 1)
    size = float(means.var(ddof=1)) * photos / freedom
    return Variance(size, 1 / (1 / freedom + 1 / (len(means) - 1)))  # few resamples add doubt too


def over_seeds(draws: Draws) -> Variance:
    """Of the same mean. One seed shows none."""
    seeds = len(draws)
    return Variance(float(draws[:, 0].var(ddof=1)) / seeds if seeds > 1 else 0, seeds - 1)


@dataclass(frozen=True)
class Estimate:
    """The mean over seeds, its interval, and the seeds' spread."""

    value: float
    low: float
    high: float
    spread: float | None = None  # the standard deviation, if there are several seeds

    @classmethod
    def of(cls, draws: Draws, photos: int) -> Self:
        """With a 95% interval."""
        return cls.within(draws, both(over_photos(draws, photos), over_seeds(draws)).reach(ALPHA))

    @classmethod
    def within(cls, draws: Draws, reach: float) -> Self:
        value = float(draws[:, 0].mean())
        spread = float(draws[:, 0].std(ddof=1)) if len(draws) > 1 else None
        return cls(value, value - reach, value + reach, spread)

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0
