"""From each stage's time to the study's."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from rlcap.settings.rules import Study


def longest_chain(study: Study, seconds: Mapping[str, float]) -> tuple[str, ...]:
    """The stages that must follow one another, which no number of cores or GPUs shortens."""
    needs: dict[str, list[str]] = {f"features@{name}": [] for name in study.features}
    for name, run in study.runs.items():
        parents = [f"train@{Path(model).name}" for model in run.models.values()]
        needs[f"train@{name}"] = [f"features@{run.features}", *parents]
    for name, variant in study.variants.items():
        needs[f"evaluate@{name}"] = [f"train@{Path(model).name}" for model in variant.models]

    def length(chain: tuple[str, ...]) -> float:
        return sum(seconds[stage] for stage in chain)

    @cache
    def ending_in(stage: str) -> tuple[str, ...]:
        return (*max(map(ending_in, needs[stage]), key=length, default=()), stage)

    return max(map(ending_in, needs), key=length, default=())
