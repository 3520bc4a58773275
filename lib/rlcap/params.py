"""Reading `params.yaml`. The whole file is checked first, so a mistake stops the first stage."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

import yaml

from rlcap.config import NONE, Decoder, Run, Study, Variant
from rlcap.errors import UserError
from rlcap.files import read_text
from rlcap.java import require_java
from rlcap.schema import build, suggest

T = TypeVar("T")

PARAMS = Path("params.yaml")
POLICIES = ("lstm", "updown", "cascaded")
SLOTS = {"parent": "policy", "run": "policy", "critic": "critic", "embedding": "embedding"}

# For each objective: the architectures that it can start afresh, the slots that it needs filled
# otherwise, and the networks that its model then holds.
OBJECTIVES = {
    "ranking": (("embedding",), (), ("embedding",)),
    "cross_entropy": (POLICIES, (), ("policy",)),
    "value": (("value",), ("parent", "embedding"), ("critic",)),
    "actor_critic": ((), ("parent", "critic", "embedding"), ("policy", "critic")),
    "scst": ((), ("parent",), ("policy",)),
    "alternating": ((), ("parent",), ("policy",)),
}
# Keys that only some objectives read.
READ_BY = {
    "margin": ("ranking",),
    "sampling_step": ("cross_entropy",),
    "sampling_every": ("cross_entropy",),
    "gate_weight": ("cross_entropy",),
    "entropy_weight": ("cross_entropy",),
    "samples": ("value", "scst", "alternating"),
    "temperature": ("scst", "alternating"),
    "curriculum_step": ("actor_critic",),
    "period": ("alternating",),
}
DECODER_SLOTS = {"beam": (), "rerank": ("embedding",), "lookahead": ("critic",)}


class Params:
    """A stage sees only what it asks for with `get`, which must be what `dvc.yaml` declares."""

    def __init__(self, path: Path = PARAMS) -> None:
        try:
            self._values = yaml.safe_load(read_text(path))
        except yaml.YAMLError as error:
            raise UserError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
        self._path = path
        evaluation = check_study(self._values, path).eval
        require_java(evaluation.metrics, evaluation.jars)

    def get(self, key: str, kind: type[T]) -> T:
        value = self._values
        for part in key.split("."):
            _check_known(part, value, f"{self._path}: {key}")
            value = value[part]
        return build(kind, value, f"{self._path}: {key}")


def check_study(values: Any, path: Path) -> Study:
    """Refuse settings that are mistyped, out of range, or at odds with each other."""
    study = build(Study, values, f"{path}:")
    for section in ("corpora", "features", "runs", "variants"):
        for name in getattr(study, section):
            if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
                raise UserError(f"{path}: {section}.{name}: use only letters, digits and _")
    for name, run in study.runs.items():
        _check_run(study, run, f"{path}: runs.{name}")
    for name, run in study.runs.items():
        _check_policy(study, run, f"{path}: runs.{name}")
    for name, variant in study.variants.items():
        _check_variant(study, variant, f"{path}: variants.{name}")
    _check_known(study.headline, study.variants, f"{path}: headline")
    return study


def _check_known(name: str, known: Collection[str], where: str) -> None:
    if name not in known:
        raise UserError(f"{where}: there is no {name}; {suggest(name, known)}")


def _check_run(study: Study, run: Run, where: str) -> None:
    _check_known(run.features, study.features, f"{where}.features")
    _check_known(run.corpus, study.corpora, f"{where}.corpus")
    architectures, needed, _ = OBJECTIVES[run.objective]
    if run.objective == "cross_entropy" and run.network is None:
        architectures, needed = (), ("parent",)
    if run.network is None and architectures:
        raise UserError(f"{where}.network: missing, and {run.objective} trains a new network")
    if run.network is not None and not architectures:
        raise UserError(f"{where}.network: remove it; {run.objective} goes on with its parent's")
    if run.network is not None and run.network.architecture not in architectures:
        choices = " or ".join(architectures)
        raise UserError(f"{where}.network.architecture: {run.objective} trains {choices}")
    _check_slots(study, run, run.corpus, needed, run.objective, where)
    for key, objectives in READ_BY.items():
        if run.objective not in objectives and getattr(run, key) != getattr(Run, key):
            raise UserError(f"{where}.{key}: has no effect on {run.objective}; remove it")
    if 2 * run.period > run.epochs:
        raise UserError(f"{where}.period: must be at most half of epochs, so that A1 gets its turn")
    _check_decoder(run.validation, f"{where}.validation")
    methods = ("beam", "lookahead") if run.objective == "actor_critic" else ("beam",)
    if run.validation.method not in methods:
        choices = " or ".join(methods)
        raise UserError(f"{where}.validation.method: {run.objective} validates with {choices}")


def _check_policy(study: Study, run: Run, where: str) -> None:
    """Follow the parents to the run that made the network."""
    origin = run
    for _ in study.runs:
        if origin.network is None:
            origin = study.runs[Path(origin.parent).name]
    if origin.network is None:
        raise UserError(f"{where}.parent: the parents form a circle")
    architecture = origin.network.architecture
    if run.objective == "alternating" and architecture != "cascaded":
        raise UserError(f"{where}.objective: alternating needs a gate, and {architecture} has none")
    kind = study.features[run.features].kind
    if architecture in ("updown", "cascaded") and kind in ("pooled", "fc7"):
        raise UserError(f"{where}.features: {architecture} attends to regions; {kind} has none")


def _check_variant(study: Study, variant: Variant, where: str) -> None:
    _check_known(variant.run, [f"models/{name}" for name in study.runs], f"{where}.run")
    method, corpus = variant.decoder.method, study.runs[Path(variant.run).name].corpus
    _check_slots(study, variant, corpus, ("run", *DECODER_SLOTS[method]), method, where)
    _check_decoder(variant.decoder, f"{where}.decoder")


def _check_decoder(decoder: Decoder, where: str) -> None:
    if decoder.method != "lookahead" and decoder != Decoder(decoder.method, decoder.beam):
        raise UserError(f"{where}: policy_weight and shortlist have no effect on {decoder.method}")


def _check_slots(
    study: Study, entry: Run | Variant, corpus: str, needed: Collection[str], user: str, where: str
) -> None:
    for slot, role in SLOTS.items():
        value = getattr(entry, slot, NONE)
        if slot not in needed:
            if value != NONE:
                raise UserError(f"{where}.{slot}: must be {NONE}, as {user} does not use it here")
            continue
        if value == NONE:
            raise UserError(f"{where}.{slot}: {user} needs a model here, as models/<run>")
        _check_known(value, [f"models/{name}" for name in study.runs], f"{where}.{slot}")
        source = study.runs[Path(value).name]
        if role not in OBJECTIVES[source.objective][2]:
            raise UserError(f"{where}.{slot}: {value} holds no {role} network")
        if (source.features, source.corpus) != (entry.features, corpus):
            raise UserError(
                f"{where}.{slot}: {value} is trained on features {source.features} and corpus "
                f"{source.corpus}, not on {entry.features} and {corpus}"
            )
