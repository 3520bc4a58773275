"""The settings of the report stage, and which runs and variants it shows."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import StrictInt
from pydantic.dataclasses import dataclass

from rlcap.settings.base import AUTO, Count, Name, Natural, Settings, either, within
from rlcap.settings.runs import Run
from rlcap.settings.variants import Variant


@dataclass(frozen=True)
class LookaheadFigure(Settings):
    variant: str = "ren_full"
    photo: Name = AUTO
    step: Annotated[int | Literal["auto"], either(Count, Literal["auto"])] = AUTO


@dataclass(frozen=True)
class GateFigure(Settings):
    variant: str = "ca_s3"
    photo: Name = AUTO


@dataclass(frozen=True)
class Report(Settings):
    resamples: Annotated[StrictInt, within(100, 20_000)] = 2000
    photos: Natural = 1000
    lookahead: LookaheadFigure = LookaheadFigure()
    gate: GateFigure = GateFigure()


def live_entries(
    runs: Mapping[str, Run], variants: Mapping[str, Variant]
) -> tuple[dict[str, Run], dict[str, Variant]]:
    """The runs and the variants that build on no removed run, directly or through others."""
    paths = {f"models/{name}" for name in runs}
    kept = {name: run for name, run in runs.items() if paths.issuperset(run.models.values())}
    if len(kept) < len(runs):
        return live_entries(kept, variants)
    return kept, {name: each for name, each in variants.items() if paths.issuperset(each.models)}


def orphans(runs: Mapping[str, Run], variants: Mapping[str, Variant]) -> str:
    """The keys of all other entries, for a message."""
    live_runs, live_variants = live_entries(runs, variants)
    keys = [f"runs.{name}" for name in runs if name not in live_runs]
    return ", ".join(keys + [f"variants.{name}" for name in variants if name not in live_variants])
