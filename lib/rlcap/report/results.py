"""The variants' results, read from their files and resampled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from rlcap.files import read_json, read_versioned
from rlcap.report.bootstrap import Bootstrap, Draws, PhotoId
from rlcap.settings.decoders import (
    DECODERS,
    AdvantageDecoder,
    Decoder,
    LookaheadDecoder,
    RescoreDecoder,
)
from rlcap.settings.runs import Run
from rlcap.settings.variants import Variant

DETAILS_FORMAT = 1
REWARDS = {"cider": "CIDEr-D", "bleu": "BLEU-4", "siglip": "SigLIP"}


@dataclass(frozen=True)
class Scored:
    """A variant under one decoder. What validation chose for it may differ between seeds."""

    decoders: list[Decoder]
    scores: dict[str, Draws]
    statistics: dict[str, float]
    val_cider: np.ndarray | None = None  # (seeds,), for a point of a sweep

    @property
    def cider(self) -> Draws:
        return self.scores["cider"]

    @property
    def policy_weight(self) -> float:
        """The first seed's λ. A decoder that does not look ahead goes by the policy alone."""
        return getattr(self.decoders[0], "policy_weight", 1.0)

    @property
    def decoder(self) -> str:
        return " / ".join(dict.fromkeys(map(describe, self.decoders)))


@dataclass(frozen=True)
class Result:
    name: str
    own: Scored
    sweeps: dict[str, dict[float, Scored]]  # by setting, then by its value, in rising order
    ids: list[PhotoId]
    seeds: list[dict[str, Any]]  # as stored
    facts: dict[str, str]  # for the signature
    unhelpful: list[str]  # the runs behind it that kept the weights they began with
    bands: list[int] | None = None  # that its encoder read

    @property
    def captions(self) -> list[str]:
        return list(self.seeds[0]["captions"])

    @property
    def photo_cider(self) -> list[float]:
        """Of the first seed's captions."""
        return [score for score, _ in self.seeds[0]["counts"]["cider"]]


def describe(decoder: Decoder) -> str:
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
        ids, seeds = details["ids"], details["seeds"]
        sweeps = {}
        for setting, first in seeds[0]["trials"].items():
            points = zip(*(seed["trials"][setting] for seed in seeds), strict=True)
            if "counts" in first[0]:
                swept = {p[0]["decoder"][setting]: _scored(p, ids, bootstrap) for p in points}
                sweeps[setting] = dict(sorted(swept.items()))
        behind = _lineage(variants[name].models, runs)
        facts = _facts(details, [runs[run] for run in behind])
        unhelpful = [text for run in behind for text in _unhelpful(run, reports)]
        own = _scored(seeds, ids, bootstrap)
        bands = details["encoder"].get("bands")
        results[name] = Result(name, own, sweeps, ids, seeds, facts, unhelpful, bands)
    return results, bootstrap


def _scored(seeds: Sequence[dict[str, Any]], ids: list[PhotoId], bootstrap: Bootstrap) -> Scored:
    return Scored(
        [DECODERS.choose(seed["decoder"]) for seed in seeds],
        bootstrap.scores(ids, [seed["counts"] for seed in seeds]),
        {key: fmean(seed["habits"][key] for seed in seeds) for key in seeds[0]["habits"]},
        np.array([seed["val_cider"] for seed in seeds]) if "val_cider" in seeds[0] else None,
    )


def _lineage(models: Iterable[str], runs: Mapping[str, Run]) -> list[str]:
    """These models' runs and all that they build on, the earliest first."""
    names = [Path(model).name for model in models]
    return list(
        dict.fromkeys(
            n for name in names for n in [*_lineage(runs[name].models.values(), runs), name]
        )
    )


def _facts(details: dict[str, Any], runs: Sequence[Run]) -> dict[str, str]:
    encoder = details["encoder"]
    features = " ".join(encoder[key] for key in ("model", "kind") if key in encoder)
    if encoder.get("grid"):
        features += f" {encoder['grid']}x{encoder['grid']}"
    if "image_size" in encoder:
        features += f" at {encoder['image_size']} px"
    if encoder.get("kind") == "regions" and details["dataset"].startswith("coco"):
        features += ", whose detector has seen the test photos"
    terms = [term for run in runs for term in run.reward_terms]
    terms += ["embedding" for run in runs if run.objective == "ranking"]  # it reranks
    rewards = dict.fromkeys(REWARDS.get(term, term) for term in terms)
    return {
        "dataset": details["dataset"],
        "split": details["split"],
        "photos": str(len(details["ids"])),
        "features": features,
        "tokenizer": details.get("tokenizer", "PTB"),
        "reward saw EOS": f"yes ({', '.join(rewards)})" if rewards else "no reward",
        "seeds": ", ".join(str(seed["seed"]) for seed in details["seeds"]),
    }


def _unhelpful(run: str, reports: Path) -> list[str]:
    summary = read_json(reports / f"training/{run}.json")
    if "seeds" not in summary:
        return [] if summary["helped"] else [run]
    return [f"{run} (seed {seed})" for seed, own in summary["seeds"].items() if not own["helped"]]
