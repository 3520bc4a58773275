"""A verdict on each claim, with a family-wise error rate of about 5% at most."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from scipy.special import chdtri

from rlcap.report.claims import SHARE, Claim
from rlcap.report.estimate import (
    ALPHA,
    BanerjeeBound,
    Estimate,
    Variance,
    combine_variances,
    photo_variance,
    seed_variance,
)

HOLDS, REVERSED, RULED_OUT = "holds", "reversed", "ruled out"
INCONCLUSIVE, NOT_TESTED = "inconclusive", "not tested"
VERDICTS = (HOLDS, REVERSED, RULED_OUT, INCONCLUSIVE, NOT_TESTED)
# So many claims count as one independent estimate of the variance between seeds: a median is half
# as efficient as a mean, and the claims share about half of their variants.
CLAIMS_PER_SAMPLE = 4


@dataclass(frozen=True)
class Judged:
    claim: Claim
    verdict: str
    estimate: Estimate | None = None  # with the widened interval that decided the verdict
    p_value: float | None = None  # adjusted by Holm's method


def judge(claims: Sequence[Claim]) -> list[Judged]:
    """Holm's step-down method: from the smallest p-value up, test each claim at alpha divided by
    the number still undecided. Once one is not significant, the rest are not either.
    """
    tested = [claim for claim in claims if not claim.untested_reason]
    variances = dict(_variances(tested))
    p_values = {
        claim.id: max(each.p_value(claim.draws[:, 0].mean()) for each in variances[claim.id])
        for claim in tested
    }
    judged, adjusted, undecided = {}, 0.0, len(tested)
    for rank, claim in enumerate(sorted(tested, key=lambda claim: p_values[claim.id])):
        adjusted = min(1.0, max(adjusted, (len(tested) - rank) * p_values[claim.id]))
        half_width = max(each.half_width(ALPHA / undecided) for each in variances[claim.id])
        estimate = Estimate.from_half_width(claim.draws, half_width)
        if claim.unit == SHARE:
            estimate = replace(estimate, low=max(estimate.low, -0.5), high=min(estimate.high, 0.5))
        if adjusted < ALPHA:
            verdict, undecided = HOLDS if estimate.value > 0 else REVERSED, undecided - 1
        else:
            is_ruled_out = claim.expected is not None and claim.expected > estimate.high
            verdict = RULED_OUT if is_ruled_out else INCONCLUSIVE
        judged[claim.id] = Judged(claim, verdict, estimate, adjusted)
    return [judged.get(claim.id, Judged(claim, NOT_TESTED)) for claim in claims]


def _variances(claims: Sequence[Claim]) -> Iterator[tuple[str, list[Variance | BanerjeeBound]]]:
    """The variances under which each claim must be significant. A few seeds can agree by chance, so
    among many claims each is also tested with the median variance between seeds.
    """
    seeds = [(claim, seed_variance(claim.draws)) for claim in claims]
    for claim, own in seeds:
        photos = photo_variance(claim.draws, claim.photos)
        same_unit = [each.value for other, each in seeds if other.unit == claim.unit and each.dof]
        if not own.dof or len(same_unit) < 2 * CLAIMS_PER_SAMPLE:
            yield claim.id, [combine_variances(photos, own)]
            continue
        # A chi-squared median lies below its mean, which this corrects.
        pooled = median(same_unit) * own.dof / float(chdtri(own.dof, 0.5))
        typical = Variance(pooled, own.dof * len(same_unit) / CLAIMS_PER_SAMPLE)
        yield claim.id, [combine_variances(photos, each, power=2) for each in (own, typical)]
