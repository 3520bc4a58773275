"""A verdict on each claim, such that about one study in twenty at most has any false one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from scipy.special import chdtri

from rlcap.report.claims import SHARE, Claim
from rlcap.report.estimate import ALPHA, Bound, Estimate, Variance, both, over_photos, over_seeds

HOLDS, REVERSED, RULED_OUT = "holds", "reversed", "ruled out"
INCONCLUSIVE, NOT_TESTED = "inconclusive", "not tested"
VERDICTS = (HOLDS, REVERSED, RULED_OUT, INCONCLUSIVE, NOT_TESTED)
# A median is half as efficient as a mean, and the claims share about half of their variants.
CLAIMS_AS_ONE = 4


@dataclass(frozen=True)
class Judged:
    claim: Claim
    verdict: str
    ours: Estimate | None = None  # with the interval that decided
    p_value: float | None = None  # adjusted


def judge(claims: Sequence[Claim]) -> list[Judged]:
    """Holm's method: in the order of their p-values, each claim shares the chance of an error with
    those still undecided. Once one fails, so do the rest."""
    tested = [claim for claim in claims if not claim.untested]
    variances = dict(_variances(tested))
    p_values = {
        claim.id: max(each.p_value(claim.draws[:, 0].mean()) for each in variances[claim.id])
        for claim in tested
    }
    judged, adjusted, undecided = {}, 0.0, len(tested)
    for rank, claim in enumerate(sorted(tested, key=lambda claim: p_values[claim.id])):
        adjusted = min(1.0, max(adjusted, (len(tested) - rank) * p_values[claim.id]))
        reach = max(each.reach(ALPHA / undecided) for each in variances[claim.id])
        ours = Estimate.within(claim.draws, reach)
        if claim.unit == SHARE:
            ours = replace(ours, low=max(ours.low, -0.5), high=min(ours.high, 0.5))
        if adjusted < ALPHA:
            verdict, undecided = HOLDS if ours.value > 0 else REVERSED, undecided - 1
        else:
            is_out = claim.expected is not None and claim.expected > ours.high
            verdict = RULED_OUT if is_out else INCONCLUSIVE
        judged[claim.id] = Judged(claim, verdict, ours, adjusted)
    return [judged.get(claim.id, Judged(claim, NOT_TESTED)) for claim in claims]


def _variances(claims: Sequence[Claim]) -> Iterator[tuple[str, list[Variance | Bound]]]:
    """A few seeds can agree by luck. So among many claims, one must also stand if its seeds vary as
    much as those of the typical claim in its unit."""
    seeds = [(claim, over_seeds(claim.draws)) for claim in claims]
    for claim, own in seeds:
        photos = over_photos(claim.draws, claim.photos)
        alike = [variance.size for other, variance in seeds if other.unit == claim.unit]
        if not own.freedom or len(alike) < 2 * CLAIMS_AS_ONE:
            yield claim.id, [both(photos, own)]
            continue
        size = median(alike) * own.freedom / float(chdtri(own.freedom, 0.5))  # a median runs low
        typical = Variance(size, own.freedom * len(alike) / CLAIMS_AS_ONE)
        yield claim.id, [both(photos, each, power=2) for each in (own, typical)]
