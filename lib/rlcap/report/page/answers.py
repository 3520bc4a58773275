"""The page's first screen: which variant is best, by how much, and how the others rank."""

from collections.abc import Mapping
from dataclasses import dataclass

from rlcap.report.estimate import Estimate
from rlcap.report.results import Result, ranked


@dataclass(frozen=True, eq=False)
class Place:
    rank: int  # equal scores share one
    result: Result
    cider: Estimate
    behind: Estimate  # the best variant's CIDEr minus this one's, paired


def ranking(results: Mapping[str, Result]) -> list[Place]:
    order = ranked(results.values())
    scores = [result.estimate(result.own.cider) for result in order]
    return [
        Place(
            1 + sum(other.value > own.value for other in scores),
            result,
            own,
            result.estimate(order[0].own.cider - result.own.cider),
        )
        for result, own in zip(order, scores, strict=True)
    ]
