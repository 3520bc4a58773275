"""The evaluate stage: every metric on some captions, and each variant's decoders on some photos."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image

from rlcap.evaluation.steps import describe_steps
from rlcap.scoring.photos import find_photos
from rlcap.scoring.scorers import count
from rlcap.settings.decoders import BeamDecoder, ConstantDecoder
from rlcap.settings.runs import PolicyRun
from rlcap.settings.variants import SLOW_METRICS, Variant
from rlcap.study.doctor.data import Survey
from rlcap.study.doctor.findings import duration
from rlcap.study.doctor.rehearsal import Cast, Rehearsal, trials
from rlcap.study.doctor.timing import HOST, timed

SCORED, DESCRIBED = 100, 16  # photos
# A few captions show only how long Java takes to start. These were measured on thousands.
METEOR_SECONDS_A_PHOTO = 0.002
SPICE_SECONDS_A_CAPTION = 0.04


def try_metric(metric: str, jars: Path | None, survey: Survey | None, split: str) -> float:
    """Seconds to score one set of captions, once SPICE has parsed the references."""
    photos = survey.photos(split) if survey else 0
    if metric == "siglip":
        return photos * _siglip_seconds()
    if survey is not None and metric not in ("meteor", "spice"):
        truth = {str(example.id): example.captions for example in survey.examples[:SCORED]}
        ours = {photo: captions[0] for photo, captions in truth.items()}
        return timed(lambda: count(ours, truth, [metric]), HOST) * photos / len(truth)
    # A caption that is in no cache, so that SPICE's parser has to run.
    ours = {"a": f"{secrets.randbelow(10**9)} dogs", "b": "a cat"}
    truth = {"a": ("two dogs on a beach",), "b": ("a grey cat",)}
    each = SPICE_SECONDS_A_CAPTION if metric == "spice" else METEOR_SECONDS_A_PHOTO
    return timed(lambda: count(ours, truth, [metric], jars), HOST) + photos * each


def _siglip_seconds() -> float:
    """For a photo and its caption. These are new to its cache, so both towers have to run."""
    with TemporaryDirectory() as folder:

        def score(pairs: int) -> None:
            names = [secrets.token_hex(4) for _ in range(pairs)]
            for name in names:
                Image.frombytes("L", (4, 2), name.encode()).save(Path(folder, f"{name}.png"))
            photos = find_photos(Path(folder), {name: name for name in names})
            count({name: name for name in names}, {}, ["siglip"], None, photos)

        score(1)  # which fetches and loads them
        return timed(lambda: score(DESCRIBED), HOST) / DESCRIBED


def try_variant(
    rehearsal: Rehearsal, variant: Variant, scoring: Mapping[str, float]
) -> tuple[float, str]:
    """The seconds of one result, and their basis. `scoring` has those of each metric."""
    study, survey = rehearsal.study, rehearsal.survey
    run, first = study.run_of(variant.run), variant.decoder.first
    models = {"policy": variant.run, **variant.helpers}
    roles = tuple((role, rehearsal.settings(model, role)) for role, model in models.items())
    policies = variant.policies * len(variant.seed_groups(study.seeds)[0])
    members = tuple(rehearsal.settings(model, "policy") for model in policies[1:])
    cast = Cast(variant.features, run.corpus, roles, members)

    on_val = list(tried := trials(variant.decoder))
    if isinstance(run, PolicyRun) and not members and set(models.values()) == {variant.run}:
        on_val = [each for each in tried if each not in trials(run.decoder)]  # training kept those
    on_val += [BeamDecoder()] * isinstance(first, ConstantDecoder)
    is_apart = study.eval.split != "val"  # so that validation is scored as well
    on_val += [first] * (is_apart and first not in on_val)
    scored = tried if variant.sweep and tried else [first]
    photos = survey.photos(study.eval.split)
    decoding = survey.photos("val") * sum(rehearsal.decoding(cast, each) for each in on_val)
    decoding += photos * sum(rehearsal.decoding(cast, each) for each in scored)

    search, data = rehearsal.search(cast, first), rehearsal.dataset(cast, DESCRIBED)
    tokens = search(data.features(torch.arange(1))).cpu().expand(len(data), -1)
    describing = timed(lambda: describe_steps(search, data, tokens, in_full=True), data.device)
    further = survey.photos("val") * is_apart
    decoding += (photos + further) * describing / len(data)
    decoding += photos * rehearsal.decoding(cast, first) * 3 * len(variant.looks)  # three gates

    times = len(scored) + further / photos
    metrics = sum(s * (1 if name in SLOW_METRICS else times) for name, s in scoring.items())
    return decoding + metrics, f"{duration(decoding)} of decoding, {duration(metrics)} of scoring"
