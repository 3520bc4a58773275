"""The evaluate stage, on a few photos and with the quick metrics."""

from dataclasses import replace
from pathlib import Path

from rlcap.evaluation.variant import evaluate_variant
from rlcap.files import read_json
from rlcap.settings.rules import Study
from rlcap.settings.variants import Evaluation
from rlcap.study.doctor.metrics import is_timed_apart
from rlcap.study.doctor.scratch_study import PREPARED, ScratchStudy


def try_variant(scratch: ScratchStudy, study: Study, name: str, step: float) -> tuple[float, float]:
    """The seconds of one seed, and how many times it scores as many photos as `eval.split` has.

    `step` is the seconds of a training step of the variant's run.
    """
    variant, split = study.variants[name], study.eval.split
    metrics = tuple(each for each in study.eval.metrics_of(variant) if not is_timed_apart(each))
    joined, *_ = variant.seed_groups(study.seeds_of(*variant.models))
    policies = variant.policies * len(joined)
    variant = replace(variant, members=tuple(policies[1:]), metrics=())

    # With as many validation photos as its run had, the stage reuses the run's tuning.
    val = scratch.photos_to_decode(variant.decoder, step / study.run_of(variant.run).batch_size)
    real = scratch.data.photos
    sizes = {split: min(max(2, round(val * real(split) / real("val"))), scratch.max_photos)}
    sizes["val"] = val
    features, reports = scratch.features(variant.features), Path("reports")
    with scratch.running(sizes | {"train": 1}) as seconds:
        evaluate_variant(
            name, variant, (0,), Evaluation(split, metrics), PREPARED, features, reports
        )
        trials = read_json(reports / f"details/{name}.json")["seeds"][0]["trials"]
    swept = sum(len(each) - 1 for each in trials.values()) * variant.sweep
    scorings = swept + real(*sizes) / real(split)
    return seconds["evaluation"] * real(*sizes) / sum(sizes.values()), scorings
