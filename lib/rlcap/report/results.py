"""The variants' results, read from their files and resampled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from rlcap.data.identity import is_boxes
from rlcap.files import read_json, read_versioned
from rlcap.metrics.base import score_named
from rlcap.report.bootstrap import Bootstrap, Draws, PhotoId
from rlcap.report.estimate import Estimate
from rlcap.report.names import dataset_name, label_and_description
from rlcap.settings.decoders import (
    DECODERS,
    AdvantageDecoder,
    Decoder,
    LookaheadDecoder,
    RerankDecoder,
    RescoreDecoder,
)
from rlcap.settings.runs import Run
from rlcap.settings.variants import Variant

DETAILS_FORMAT = 1
REWARDS = {"cider": "CIDEr-D", "cider_r": "CIDEr-R", "bleu": "BLEU-4", "siglip": "SigLIP"}
TRUE_BOXES = "true boxes, not photos"


@dataclass(frozen=True)
class DecoderScores:
    """A variant's scores with one decoder. Validation may choose other settings for each seed."""

    decoders: list[Decoder]
    scores: dict[str, Draws]
    statistics: dict[str, float]
    metric: str  # chooses and ranks: cider, or cider_r on long captions
    val_cider: np.ndarray | None = None  # (seeds,), for a point of a sweep

    @property
    def cider(self) -> Draws:
        return self.scores[self.metric]

    @property
    def policy_weight(self) -> float:
        """The first seed's λ. A decoder that does not look ahead goes by the policy alone."""
        return getattr(self.decoders[0], "policy_weight", 1.0)

    @property
    def decoder(self) -> str:
        return " / ".join(dict.fromkeys(map(describe_decoder, self.decoders)))


@dataclass(frozen=True)
class Result:
    name: str
    main: DecoderScores  # with the decoder that validation chose
    sweeps: dict[str, dict[float, DecoderScores]]  # by setting, then by its value, in rising order
    ids: list[PhotoId]
    seeds: list[dict[str, Any]]  # as stored; an ensemble of the seeds is a single entry
    signature: dict[str, str]  # what its scores can be compared with
    runs: list[str]  # of its first policy, and of any critic or embedding
    lineage: dict[str, list[int]]  # by run that it builds on: the seeds that kept their start
    dataset: str  # this and the next two are for display
    label: str
    about: str
    disabled_by: str = ""  # the decoder's setting that turns its method off in all seeds, if any
    encoder: Mapping[str, Any] = field(default_factory=dict)  # as the feature store describes it
    leaks: Mapping[str, int] = field(default_factory=dict)  # see `Prepared`
    trained_on_val: bool = False

    def estimate(self, draws: Draws) -> Estimate:
        return Estimate.of(draws, len(self.ids))

    def minus(self, other: "Result", score: str | None = None) -> Draws:
        """The paired difference, by default in CIDEr, over the seeds that both have.

        An ensemble of the seeds is one result, which meets each seed of the other side.
        """
        own, others = (side.main.scores[score or self.main.metric] for side in (self, other))
        if self.is_seed_ensemble or other.is_seed_ensemble:
            return own - others
        return own[: len(others)] - others[: len(own)]

    def never_improved(self, run: str) -> bool:
        """Whether the run kept its starting weights in every seed."""
        return len(self.lineage.get(run, ())) == len(trained_seeds(self.seeds))

    @property
    def cider_name(self) -> str:
        return score_named(self.main.metric).label

    @property
    def saw_boxes(self) -> bool:
        return is_boxes(self.encoder)

    @property
    def is_seed_ensemble(self) -> bool:
        return "joined" in self.seeds[0]

    @property
    def has_one_seed(self) -> bool:
        return len(trained_seeds(self.seeds)) == 1

    @property
    def captions(self) -> list[str]:
        return list(self.seeds[0]["captions"])

    @property
    def per_photo_cider(self) -> list[float]:
        """Of the first seed's captions."""
        return [score for score, _ in self.seeds[0]["counts"][self.main.metric]]


def trained_seeds(stored: Iterable[dict[str, Any]]) -> list[int]:
    """The seeds' numbers, also those within an ensemble of seeds."""
    return [seed for each in stored for seed in each.get("joined", [each["seed"]])]


def ranked(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: -result.main.cider[:, 0].mean())


def describe_decoder(decoder: Decoder) -> str:
    text = f"{decoder.method} {decoder.beam}"
    if isinstance(decoder, LookaheadDecoder):
        text += f", λ {decoder.policy_weight:g}, K {decoder.shortlist}"
    if isinstance(decoder, AdvantageDecoder | RescoreDecoder):
        text += f", reward × {decoder.reward_weight:g}"
    symbols = {
        "word_bonus": "bonus",
        "length_penalty": "α",
        "temperature": "T",
        "top_p": "p",
        "voters": "voters",
    }
    for setting, value in vars(decoder).items():
        if setting in symbols and value != getattr(type(decoder), setting):
            text += f", {symbols[setting]} {value:g}"
    return text


def load_results(
    runs: Mapping[str, Run], variants: Mapping[str, Variant], resamples: int, reports: Path
) -> tuple[dict[str, Result], Bootstrap]:
    """Only the variants named are read: the files of removed ones may still lie there."""
    stored = {n: read_versioned(reports / f"details/{n}.json", DETAILS_FORMAT) for n in variants}
    bootstrap = Bootstrap((photo for each in stored.values() for photo in each["ids"]), resamples)
    results = {}
    for name, details in stored.items():
        ids, seeds, metric = details["ids"], details["seeds"], chosen_by(details)
        scored = partial(_scored, metric, ids, bootstrap)
        sweeps = {}
        for setting, first in seeds[0]["trials"].items():
            points = zip(*(seed["trials"][setting] for seed in seeds), strict=True)
            if "counts" in first[0]:
                swept = {p[0]["decoder"][setting]: scored(p) for p in points}
                sweeps[setting] = dict(sorted(swept.items()))
        variant, main = variants[name], scored(seeds)
        lineage, seed_numbers = _lineage(variant.models, runs), trained_seeds(seeds)
        seeds_at_start = {
            run: kept_start(read_json(reports / f"training/{run}.json"), seed_numbers)
            if runs[run].epochs
            else []
            for run in lineage
        }
        own_runs = [Path(model).name for model in (variant.run, *variant.helpers.values())]
        policy_runs = _policy_runs(variant.run, runs)
        label, about = label_and_description(name, policy_runs, main.decoders[0])
        about = about.replace("CIDEr", score_named(metric).label)
        if disabled_by := _disabling_setting(name, main.decoders):
            about += f". Its decoder has {disabled_by}, which turns its method off"
        if len(seed_numbers) > len(seeds):
            about += f". Its {len(seed_numbers)} seeds' models decode as one"
        if len(seeds_at_start[last := own_runs[0]]) == len(seed_numbers):
            about += f". The run {last} did not improve on its starting weights, and kept them"
        results[name] = Result(
            name,
            main,
            sweeps,
            ids,
            seeds,
            _signature(details, [runs[run] for run in lineage]),
            own_runs,
            seeds_at_start,
            dataset_name(details["dataset"]),
            label,
            about,
            disabled_by,
            details["encoder"],
            details.get("leaks", {}),
            details.get("trained_on_val", False),
        )
    return results, bootstrap


def chosen_by(details: Mapping[str, Any]) -> str:
    """The metric that chose checkpoints and decoders. Older details do not name it."""
    return str(details.get("chosen_by", "cider"))


def _scored(
    metric: str, ids: list[PhotoId], bootstrap: Bootstrap, seeds: Sequence[dict[str, Any]]
) -> DecoderScores:
    key = f"val_{metric}"
    return DecoderScores(
        [DECODERS.choose(seed["decoder"]) for seed in seeds],
        bootstrap.scores(ids, [seed["counts"] for seed in seeds]),
        {key: fmean(seed["habits"][key] for seed in seeds) for key in seeds[0]["habits"]},
        metric,
        np.array([seed[key] for seed in seeds]) if key in seeds[0] else None,
    )


def _lineage(models: Iterable[str], runs: Mapping[str, Run]) -> list[str]:
    """These models' runs and all that they build on, the earliest first."""
    names = [Path(model).name for model in models]
    return list(
        dict.fromkeys(
            n for name in names for n in [*_lineage(runs[name].models.values(), runs), name]
        )
    )


def _policy_runs(model: str | None, runs: Mapping[str, Run]) -> list[Run]:
    """The runs that trained this policy, the earliest first."""
    if model is None:
        return []
    run = runs[Path(model).name]
    return [*_policy_runs(run.parent, runs), run]


def _disabling_setting(name: str, decoders: Sequence[Decoder]) -> str:
    def setting(decoder: Decoder) -> str:
        if isinstance(decoder, LookaheadDecoder):
            return "λ = 1" if decoder.policy_weight == 1 else ""
        if isinstance(decoder, AdvantageDecoder | RescoreDecoder):
            return "" if decoder.reward_weight else "a reward weight of 0"
        if isinstance(decoder, RerankDecoder):
            return "a beam of 1" if decoder.beam == 1 else ""
        has_bonus = decoder.beam > 1 and vars(decoder).get("word_bonus")
        return "no bonus" if name == "sl_length" and not has_bonus else ""

    settings = list(map(setting, decoders))
    return settings[0] if all(settings) else ""


def _signature(details: dict[str, Any], runs: Sequence[Run]) -> dict[str, str]:
    encoder = details["encoder"]
    features = " ".join(encoder[key] for key in ("model", "kind") if key in encoder)
    if is_boxes(encoder):
        features = TRUE_BOXES
    if encoder.get("grid"):
        features += f" {encoder['grid']}x{encoder['grid']}"
    if "image_size" in encoder:
        features += f" at {encoder['image_size']} px"
    if encoder.get("kind") == "regions" and details["dataset"].startswith("coco"):
        features += ", whose detector has seen the test photos"
    terms = [term for run in runs for term in run.labelled_reward_terms(chosen_by(details))]
    terms += ["embedding" for run in runs if run.objective == "ranking"]  # it reranks
    rewards = dict.fromkeys(REWARDS.get(term, term) for term in terms)
    return {
        "dataset": details["dataset"],
        "split": details["split"],
        "photos": str(len(details["ids"])),
        "features": features,
        "tokenizer": details.get("tokenizer", "PTB"),
        "reward saw EOS": f"yes ({', '.join(rewards)})" if rewards else "no reward",
        "seeds": ", ".join(" + ".join(map(str, trained_seeds([s]))) for s in details["seeds"]),
    }


def seed_summary(summary: Mapping[str, Any], seed: int) -> Any:
    """One seed's part of a run's file in `reports/training`."""
    return summary.get("seeds", {}).get(str(seed), summary)


def kept_start(summary: Mapping[str, Any], seeds: Sequence[int]) -> list[int]:
    """The seeds in which no epoch validated better than the starting weights."""
    return [seed for seed in seeds if seed_summary(summary, seed)["best_epoch"] == 0]
