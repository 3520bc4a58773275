"""Rank the variants, for the page's first screen."""

from collections.abc import Mapping
from dataclasses import dataclass

from rlcap.report.estimate import Estimate
from rlcap.report.results import Result, ranked


@dataclass(frozen=True, eq=False)
class RankingRow:
    rank: int  # equal scores share one
    result: Result
    cider: Estimate
    gap_to_best: Estimate  # the best variant's CIDEr minus this one's, paired


def ranking(results: Mapping[str, Result]) -> list[RankingRow]:
    order = ranked(results.values())
    scores = [result.estimate(result.main.cider) for result in order]
    return [
        RankingRow(
            1 + sum(other.value > score.value for other in scores),
            result,
            score,
            result.estimate(order[0].minus(result)),
        )
        for result, score in zip(order, scores, strict=True)
    ]
