"""B minus A on each metric, paired by photo and by seed."""

from dataclasses import asdict, dataclass
from typing import Any

from rlcap.errors import UserError, warn
from rlcap.report.bootstrap import Bootstrap
from rlcap.report.estimate import Estimate
from rlcap.report.names import METRICS
from rlcap.report.table import show
from rlcap.settings.report import Report
from rlcap.study.compare.sides import Side

NEARLY_ALL = 0.95  # of a variant's photos; an encoder may have had to skip a few


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    split: str | None
    photos: int
    seeds: int
    metrics: dict[str, tuple[float, float, Estimate]]  # A's, B's, and their difference

    def as_json(self) -> dict[str, Any]:
        metrics = {
            key: {
                "a": a,
                "b": b,
                "difference": change.value,
                "low": change.low,
                "high": change.high,
            }
            for key, (a, b, change) in self.metrics.items()
        }
        return asdict(self) | {"metrics": metrics}

    def as_text(self) -> str:
        lines = [
            f"A: {self.a}",
            f"B: {self.b}",
            "",
            f"{'':8}{'A':>7}{'B':>8}{'B - A':>9}  95% interval",
        ]
        for key, (a, b, change) in self.metrics.items():
            interval = show(change, "+.3f").interval
            lines.append(f"{METRICS[key]:8}{a:7.3f}{b:8.3f}{change.value:+9.3f}  {interval}")
        key = "cider" if "cider" in self.metrics else next(iter(self.metrics))
        change = self.metrics[key][2]
        if change.excludes_zero:
            finding = f"B is {'better' if change.value > 0 else 'worse'} than A"
        elif change.low == change.high:
            finding = "A and B score the same on every photo"
        else:
            finding = "the difference may be chance"
        lines += ["", f"By {METRICS[key]}, {finding}."]
        photos = f"{self.photos:,} photos" + (f" of the {self.split} split" if self.split else "")
        if self.seeds > 1:
            return "\n".join([*lines, f"The intervals cover {photos}, and {self.seeds} seeds."])
        one = "With one seed, they leave out the variation between training runs."
        return "\n".join([*lines, f"The intervals cover {photos}. {one}"])


def compare(a: Side, b: Side) -> Comparison:
    ids, seeds = _shared_photos(a, b), _shared_seeds(a, b)
    bootstrap = Bootstrap(ids, Report.resamples)

    first, second = (
        bootstrap.scores(ids, [side.counts(seed, ids) for seed in own])
        for side, own in zip((a, b), seeds, strict=True)
    )
    metrics = {
        key: (
            float(first[key][:, 0].mean()),
            float(second[key][:, 0].mean()),
            Estimate.of(second[key] - first[key], len(ids)),
        )
        for key in METRICS
        if key in first and key in second
    }
    if not metrics:
        raise UserError(f"{a.name} and {b.name} share no metric; add cider to --metrics")
    return Comparison(a.name, b.name, a.split or b.split, len(ids), len(seeds[0]), metrics)


def _shared_photos(a: Side, b: Side) -> list[str]:
    if a.dataset and b.dataset and a.dataset != b.dataset:
        raise UserError(f"{a.name} was scored on {a.dataset}, and {b.name} on {b.dataset}")
    if a.split and b.split and a.split != b.split:
        raise UserError(
            f"{a.name} was scored on the {a.split} split, and {b.name} on {b.split}; "
            "give both the same eval.split"
        )
    if a.tokenizer != b.tokenizer:
        raise UserError(
            f"{a.name} was cut into words by {a.tokenizer}, and {b.name} by {b.tokenizer}; "
            "compare their captions in reports/captions instead"
        )
    shared = sorted(set(a.ids) & set(b.ids))
    if len(shared) < 2:
        raise UserError(
            f"{a.name} and {b.name} share too few photos to compare; "
            f"their ids are such as {a.ids[0]} and {b.ids[0]}"
        )
    sizes = f"{len(shared):,} photos, of {len(a.ids):,} in {a.name} and {len(b.ids):,} in {b.name}"
    if any(side.split and len(shared) < NEARLY_ALL * len(side.ids) for side in (a, b)):
        raise UserError(
            f"the two share only {sizes}, and a variant's CIDEr rests on all of its own; "
            "compare their captions in reports/captions instead"
        )
    if len(shared) < max(len(a.ids), len(b.ids)):
        warn(f"comparing only {sizes}")
    elif a.references and b.references and a.references != b.references:
        raise UserError(f"{a.name} and {b.name} were scored against different references")
    return shared


def _shared_seeds(a: Side, b: Side) -> tuple[list[int | None], list[int | None]]:
    """The same seeds if there are any, as they share their parents; else as many of each."""
    if None in (*a.seeds, *b.seeds):  # that side has one result, which meets each of the other's
        return a.seeds * len(b.seeds), b.seeds * len(a.seeds)
    same = [seed for seed in a.seeds if seed in b.seeds]
    used = len(same) or min(len(a.seeds), len(b.seeds))
    for side in (a, b):
        if used < len(side.seeds):
            warn(f"{side.name}: only {used} of its {len(side.seeds)} seeds can be paired")
    return same or a.seeds[:used], same or b.seeds[:used]
