"""Which settings make sense together."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from rlcap.config import (
    DECODER_SETTINGS,
    FURTHER_MEMBERS,
    HIDDEN_CRITICS,
    NONE,
    POOLED_POLICIES,
    TUNABLE,
    Choices,
    CriticName,
    Data,
    Decoder,
    Network,
    PolicyName,
    Run,
    Study,
    Variant,
)
from rlcap.errors import UserError
from rlcap.schema import build, suggest

# For each objective: the architectures that it can start afresh, the slots that it needs filled
# otherwise, and the networks that its model then holds.
OBJECTIVES = {
    "ranking": (("embedding",), (), ("embedding",)),
    "cross_entropy": (get_args(PolicyName), (), ("policy",)),
    "value": (get_args(CriticName), ("parent",), ("critic",)),
    "actor_critic": ((), ("parent", "critic"), ("policy", "critic")),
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
    "temperature": ("value", "scst", "alternating"),
    "label_smoothing": ("cross_entropy",),
    "reward": ("value", "actor_critic", "scst", "alternating"),
    "baseline": ("scst", "alternating"),
    "curriculum_step": ("actor_critic",),
    "period": ("alternating",),
}
DECODER_SLOTS = {"rerank": ("embedding",), "lookahead": ("critic",), "constant": ("critic",)}


def check_study(values: Any, path: Path) -> Study:
    """Refuse settings that are mistyped, out of range, or at odds with each other."""
    study = build(Study, values, f"{path}:")
    for section in ("corpora", "features", "runs", "variants"):
        for name in getattr(study, section):
            if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
                raise UserError(f"{path}: {section}.{name}: use only letters, digits and _")
    _check_list(study.seeds, f"{path}: seeds")
    _check_data(study.data, f"{path}: data")
    _check_sources(study, path)
    # DVC leaves the outputs of what was removed. A name that has none is a slip of the pen.
    if not (path.parent / "reports/metrics" / f"{study.headline}.json").is_file():
        check_known(study.headline, study.variants, f"{path}: headline")

    runs, variants = live_entries(study.runs, study.variants)
    live = replace(study, runs=runs, variants=variants)
    for name, run in runs.items():
        _check_run(live, run, f"{path}: runs.{name}")
    for name, run in runs.items():
        _check_policy(live, run, f"{path}: runs.{name}")
    for name, run in runs.items():
        if run.objective == "actor_critic":
            _check_critic(live, run.critic, [run.parent], f"{path}: runs.{name}")
            _check_same_reward(live, run, f"{path}: runs.{name}")
    for name, variant in variants.items():
        _check_variant(live, variant, f"{path}: variants.{name}")
    return study


def live_entries(
    runs: Mapping[str, Run], variants: Mapping[str, Variant]
) -> tuple[dict[str, Run], dict[str, Variant]]:
    """The runs and the variants that build on no removed run, directly or through others."""
    paths = {f"models/{name}" for name in runs}
    kept = {name: run for name, run in runs.items() if paths.issuperset(run.models)}
    if len(kept) < len(runs):
        return live_entries(kept, variants)
    return kept, {name: each for name, each in variants.items() if paths.issuperset(each.models)}


def orphans(runs: Mapping[str, Run], variants: Mapping[str, Variant]) -> str:
    """The keys of all other entries, for a message."""
    live_runs, live_variants = live_entries(runs, variants)
    keys = [f"runs.{name}" for name in runs if name not in live_runs]
    return ", ".join(keys + [f"variants.{name}" for name in variants if name not in live_variants])


def check_known(name: str, known: Collection[str], where: str) -> None:
    if name not in known:
        raise UserError(f"{where}: there is no {name}; {suggest(name, known)}")


def _check_data(data: Data, where: str) -> None:
    for key in ("captions", "columns", "holdout"):
        if data.name != "custom" and getattr(data, key) != getattr(Data, key):
            raise UserError(f"{where}.{key}: has no effect on {data.name}; it is for custom")


def _check_list(values: Collection[float], where: str) -> None:
    if not values or len(set(values)) < len(values):
        raise UserError(f"{where}: list at least one value, and each only once")


def _slots(entry: Run | Variant) -> dict[str, tuple[str, str]]:
    """By key: the model in each slot, and the network that it must hold."""
    slots = {"critic": (entry.critic, "critic"), "embedding": (entry.embedding, "embedding")}
    if isinstance(entry, Run):
        return {"parent": (entry.parent, "policy"), **slots}
    members = {f"members[{i}]": (path, "policy") for i, path in enumerate(entry.members)}
    return {"run": (entry.run, "policy"), **slots, **members}


def _check_sources(study: Study, path: Path) -> None:
    """A slot names a run, or a removed run whose model is still there, as DVC needs it to be."""
    known = [f"models/{name}" for name in study.runs]
    for section in ("runs", "variants"):
        for name, entry in getattr(study, section).items():
            for slot, (model, _) in _slots(entry).items():
                removed = Path(model).parent == Path("models") and (path.parent / model).is_dir()
                if model in (NONE, *known) or (removed and Path(model).name not in study.runs):
                    continue
                raise UserError(
                    f"{path}: {section}.{name}.{slot}: there is no {model}; {suggest(model, known)}"
                    f"\nIf you removed that run, also remove: {orphans(study.runs, study.variants)}"
                )


def _check_run(study: Study, run: Run, where: str) -> None:
    check_known(run.features, study.features, f"{where}.features")
    check_known(run.corpus, study.corpora, f"{where}.corpus")
    architectures, needed, _ = OBJECTIVES[run.objective]
    if run.objective == "cross_entropy" and run.network is None:
        architectures, needed = (), ("parent",)
    if run.network is None and architectures:
        raise UserError(f"{where}.network: missing, and {run.objective} trains a new network")
    if run.network is not None and not architectures:
        raise UserError(f"{where}.network: remove it; {run.objective} goes on with its parent's")
    if run.network is not None:
        _check_network(run.network, architectures, run.objective, f"{where}.network")
    for key, objectives in READ_BY.items():
        if run.objective not in objectives and getattr(run, key) != getattr(Run, key):
            raise UserError(f"{where}.{key}: has no effect on {run.objective}; remove it")
    if run.reward is not None and not any(vars(run.reward).values()):
        raise UserError(f"{where}.reward: give at least one term a weight above 0")
    if run.reward_weights.embedding:
        needed = (*needed, "embedding")
    _check_slots(study, run, run.corpus, needed, run.objective, where)
    if run.baseline == "leave_one_out" and run.samples < 2:
        raise UserError(f"{where}.samples: leave_one_out needs at least 2")
    if run.warmup > run.epochs:
        raise UserError(f"{where}.warmup: counts epochs, so it must be at most {run.epochs}")
    if 2 * run.period > run.epochs:
        raise UserError(f"{where}.period: must be at most half of epochs, so that A1 gets its turn")
    if run.decoder is not None and "policy" not in OBJECTIVES[run.objective][2]:
        raise UserError(f"{where}.decoder: remove it; {run.objective} trains no policy")
    methods = [method for method in DECODER_SETTINGS if method not in DECODER_SLOTS]
    methods += ["lookahead"] if run.objective == "actor_critic" else []
    for key, decoder in (("validation", run.validation), ("decoder", run.decoder or Choices())):
        check_decoder(decoder, f"{where}.{key}")
        if decoder.method not in methods:
            choices = " or ".join(methods)
            raise UserError(f"{where}.{key}.method: {run.objective} validates with {choices}")


def _check_network(network: Network, allowed: Collection[str], objective: str, where: str) -> None:
    name = network.architecture
    if name not in allowed:
        raise UserError(f"{where}.architecture: {objective} trains {' or '.join(allowed)}")
    if name in HIDDEN_CRITICS and network != Network(name, mlp_sizes=network.mlp_sizes):
        raise UserError(f"{where}: {name} reads the policy's state, so it takes only mlp_sizes")
    if name != "transformer" and (network.layers, network.heads) != (Network.layers, Network.heads):
        raise UserError(f"{where}: layers and heads have no effect on {name}")


def _architecture(study: Study, run: Run, slot: str, where: str) -> str:
    """Follow `slot` from run to run, up to the one that made the network."""
    for _ in study.runs:
        if run.network is not None:
            return run.network.architecture
        run = study.runs[Path(getattr(run, slot)).name]
    raise UserError(f"{where}.{slot}: the {slot}s form a circle")


def _check_policy(study: Study, run: Run, where: str) -> None:
    architecture = _architecture(study, run, "parent", where)
    if run.objective == "alternating" and architecture != "cascaded":
        raise UserError(f"{where}.objective: alternating needs a gate, and {architecture} has none")
    if architecture in HIDDEN_CRITICS:
        policy = _architecture(study, study.runs[Path(run.parent).name], "parent", where)
        if policy != "lstm":
            raise UserError(f"{where}.parent: {architecture} reads an lstm policy, not {policy}")
    kind = study.features[run.features].kind
    attends = architecture in get_args(PolicyName) and architecture not in POOLED_POLICIES
    if attends and kind in ("pooled", "fc7"):
        raise UserError(f"{where}.features: {architecture} attends to regions; {kind} has none")


def _check_critic(study: Study, critic: str, policies: list[str], where: str) -> None:
    """Another policy's hidden states would mean nothing to a critic that reads them."""
    source = study.runs[Path(critic).name]
    own = source.parent if source.objective == "value" else critic
    if _architecture(study, source, "critic", where) in HIDDEN_CRITICS and policies != [own]:
        raise UserError(f"{where}.critic: {critic} reads the hidden state of {own} alone")


def _check_same_reward(study: Study, run: Run, where: str) -> None:
    source = study.runs[Path(run.critic).name]
    if (source.reward_weights, source.embedding) != (run.reward_weights, run.embedding):
        raise UserError(f"{where}.reward: must be the one that {run.critic} has learned to expect")


def _check_variant(study: Study, variant: Variant, where: str) -> None:
    check_known(variant.run, [f"models/{name}" for name in study.runs], f"{where}.run")
    if len(variant.members) != FURTHER_MEMBERS:
        raise UserError(f"{where}.members: expected {FURTHER_MEMBERS}, with {NONE} where unused")
    method, corpus = variant.decoder.method, study.runs[Path(variant.run).name].corpus
    members = [f"members[{i}]" for i, path in enumerate(variant.members) if path != NONE]
    _check_slots(
        study, variant, corpus, ("run", *members, *DECODER_SLOTS.get(method, ())), method, where
    )
    if variant.critic != NONE:
        _check_critic(study, variant.critic, variant.policies, where)
    check_decoder(variant.decoder, f"{where}.decoder")


def check_decoder(decoder: Decoder | Choices, where: str) -> None:
    for setting, value in vars(decoder).items():
        is_read = setting in ("method", "beam", *DECODER_SETTINGS[decoder.method])
        if not is_read and value != getattr(Decoder, setting):
            raise UserError(f"{where}.{setting}: has no effect on {decoder.method}; remove it")
    choices = Choices(**vars(decoder))
    for setting in TUNABLE:
        _check_list(choices.options(setting), f"{where}.{setting}")
    if decoder.method == "consensus" and 1 in choices.options("beam"):
        raise UserError(f"{where}.beam: consensus needs at least 2 samples, and many are better")
    if choices.first.beam == 1 and any(choices.options("length_penalty")):
        raise UserError(f"{where}.length_penalty: it ranks beams, so the first beam must exceed 1")


def _check_slots(
    study: Study, entry: Run | Variant, corpus: str, needed: Collection[str], user: str, where: str
) -> None:
    for slot, (value, role) in _slots(entry).items():
        if slot not in needed:
            if value != NONE:
                raise UserError(f"{where}.{slot}: must be {NONE}, as {user} does not use it here")
            continue
        if value == NONE:
            raise UserError(f"{where}.{slot}: {user} needs a model here, as models/<run>")
        source = study.runs[Path(value).name]
        if role not in OBJECTIVES[source.objective][2]:
            raise UserError(f"{where}.{slot}: {value} holds no {role} network")
        if (source.features, source.corpus) != (entry.features, corpus):
            raise UserError(
                f"{where}.{slot}: {value} is trained on features {source.features} and corpus "
                f"{source.corpus}, not on {entry.features} and {corpus}"
            )
