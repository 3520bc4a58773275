"""The whole of `params.yaml`, and which of its settings make sense together.

Only the plan depends on this file: what it decides for a stage is written there.
"""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic.dataclasses import dataclass

from rlcap.components import ENTRY_POINTS, component_names, metric_of
from rlcap.errors import UserError
from rlcap.scratch import study_folder
from rlcap.settings.base import AUTO, NONE, Precision, Seeds, Settings, build, check_known, suggest
from rlcap.settings.data import Corpus, Data
from rlcap.settings.decoders import DECODERS
from rlcap.settings.encoders import AnyEncoder, TowerFeatures
from rlcap.settings.networks import (
    NETWORKS,
    HiddenCriticNetwork,
    Network,
    PretrainedNetwork,
    ProductCriticNetwork,
)
from rlcap.settings.recipes import expand_recipes, origin, run_name
from rlcap.settings.report import Report, without_orphans
from rlcap.settings.rewards import reward_settings
from rlcap.settings.runs import (
    OWN_KEEPS,
    ActorCriticRun,
    AlternatingRun,
    AnyRun,
    ClippedRun,
    PolicyRun,
    Run,
    ScstRun,
    ValueRun,
)
from rlcap.settings.variants import EXTRA_MEMBERS, Evaluation, Variant

LIBRARY = "lib/rlcap"
ENTRIES = ("corpora", "features", "runs", "variants")  # the sections whose keys name files
NAMED_IN_DVC = {
    "data": ("root", "captions"),
    "eval": ("spice_jars",),
    "features": ("source",),
    "runs": ("parent", "critic", "embedding"),
    "variants": ("critic", "embedding"),
}


@dataclass(frozen=True)
class Study(Settings):
    data: Data
    corpora: dict[str, Corpus]
    features: dict[str, AnyEncoder]
    seeds: Seeds
    runs: dict[str, AnyRun]
    variants: dict[str, Variant]
    eval: Evaluation
    headline: str
    report: Report
    repeated: tuple[str, ...] | None = None  # the runs that get every seed; by default all
    precision: Precision = "float32"
    preset: str | None = None

    @property
    def metrics(self) -> list[str]:
        """All that its variants are scored by, or its runs keep an epoch by."""
        kept_by = filter(None, map(keep_metric, self.runs.values()))
        return list(dict.fromkeys([*self.eval.metrics_of(*self.variants.values()), *kept_by]))

    def run_of(self, model: str | None) -> Run:
        return self.runs[Path(str(model)).name]

    def seeds_of(self, *models: str) -> Seeds:
        """Those that all these runs have. One that no repeated run needs has only the first."""
        if self.repeated is None:
            return self.seeds
        needed = set(self.repeated)
        while (
            more := {
                Path(model).name
                for name in needed & self.runs.keys()
                for model in self.runs[name].models.values()
            }
            - needed
        ):
            needed |= more
        return self.seeds if needed.issuperset(Path(m).name for m in models) else self.seeds[:1]


def check_study(values: Any, path: Path) -> Study:
    """Refuse settings that are mistyped, out of range, or at odds with each other."""
    whole = expand_recipes(values, str(path))
    try:
        return _check_expanded(whole, path)
    except UserError as error:
        key = re.match(r"[\w.]*", str(error).removeprefix(f"{path}: "))
        if key and (recipe := origin(values, key[0])):
            raise UserError(f"{error} (it comes from recipes.{recipe})") from None
        raise


def _check_expanded(values: Any, path: Path) -> Study:
    study: Study = build(Study, values, f"{path}:")
    for section in ENTRIES:
        for name in getattr(study, section):
            if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
                raise UserError(f"{path}: {section}.{name}: use only letters, digits and _")
    _check_for_dvc(values, path)
    if not study.seeds or len(set(study.seeds)) < len(study.seeds):
        raise UserError(f"{path}: seeds: list at least one value, and each only once")
    for name in study.repeated or ():
        check_known(name, study.runs, f"{path}: repeated")
    data = study.data
    for key in ("captions", "format", "columns", "holdout"):
        if data.name != "custom" and getattr(data, key) != getattr(Data, key):
            raise UserError(f"{path}: data.{key}: has no effect on {data.name}; it is for custom")
    _check_sources(study, path)
    _check_components(study, path)
    # A removed variant, whose metrics DVC has left, may still be named. Any other name is a typo.
    if not (path.parent / "reports/metrics" / f"{study.headline}.json").is_file():
        check_known(study.headline, study.variants, f"{path}: headline")

    runs, variants = without_orphans(study.runs, study.variants)
    live = replace(study, runs=runs, variants=variants)
    for check in (_check_run, _check_policy, _check_actor_critic):  # each relies on those before
        for name, run in runs.items():
            check(live, run, f"{path}: runs.{name}")
    for name, variant in variants.items():
        _check_variant(live, variant, f"{path}: variants.{name}")
    _check_final(live, path)
    return study


def _check_for_dvc(values: Any, path: Path) -> None:
    """dvc.yaml names these keys, and DVC has no default for one that is left out or empty."""
    groups = {"data": values["data"], "eval": values["eval"]}
    for section in ("features", "runs", "variants"):
        groups |= {f"{section}.{name}": entry for name, entry in values[section].items()}
    for where, group in groups.items():
        for key in NAMED_IN_DVC[where.partition(".")[0]]:
            if group.get(key) is None:
                raise UserError(f"{path}: {where}.{key}: missing; write {NONE} if it is not needed")


def _available(package: str) -> list[str]:
    """An experiment's copy lacks a file that Git does not track. The plan says so of those."""
    return sorted({*component_names(package), *component_names(package, study_folder() / LIBRARY)})


def _check_components(study: Study, path: Path) -> None:
    metrics = _available("metrics")
    scored = {"eval": study.eval} | {f"variants.{n}": each for n, each in study.variants.items()}
    for where, entry in scored.items():
        for name in entry.metrics:
            _check_file(name, "metrics", metrics, f"{path}: {where}.metrics")
    rewards = _available("rewards")
    for name, run in study.runs.items():
        where = f"{path}: runs.{name}"
        for key, term in getattr(run, "reward", {}).items():
            _check_file(key, "rewards", rewards, f"{where}.reward")
            if isinstance(term, dict) and key in component_names("rewards"):  # imports torch
                reward_settings(key, term, f"{where}.reward.{key}")
        _check_keep(run, metrics, f"{where}.keep")


def _check_file(name: str, package: str, known: Collection[str], where: str) -> None:
    if name not in known:
        hint = "put a space after the colon" if ":" in name else suggest(name, known)
        file, function = f"{LIBRARY}/{package}/{name}.py", ENTRY_POINTS[package]
        raise UserError(f"{where}: there is no {file} that defines {function}; {hint}")


def keep_metric(run: Run) -> str | None:
    return metric_of(run.keep, _available("metrics")) if run.keep_module else None


def _check_keep(run: Run, metrics: Collection[str], where: str) -> None:
    if not keep_metric(run):
        check_known(run.keep, dict.fromkeys([*OWN_KEEPS, *metrics]), where)
    if not isinstance(run, PolicyRun) and run.keep not in (AUTO, "last"):
        raise UserError(f"{where}: {run.objective} writes no captions, so it takes auto or last")
    if run.keep == "reward" and not run.reward_terms:
        raise UserError(f"{where}: {run.objective} earns no reward; name a metric, or last")


def _slots(entry: Run | Variant) -> dict[str, tuple[str | None, str]]:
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
                if model is None or model in known:
                    continue
                removed = Path(model).parent == Path("models") and (path.parent / model).is_dir()
                if removed and Path(model).name not in study.runs:
                    continue
                hint = suggest(f"models/{run_name(model)}", known)
                if run_name(model) not in study.runs:
                    hint += f"\nIf you removed that run, `rlcap remove {run_name(model)}` "
                    hint += "removes what builds on it"
                raise UserError(f"{path}: {section}.{name}.{slot}: there is no {model}; {hint}")


def _check_run(study: Study, run: Run, where: str) -> None:
    check_known(run.features, study.features, f"{where}.features")
    check_known(run.corpus, study.corpora, f"{where}.corpus")
    needed = [*run.builds_on, *["embedding"] * ("embedding" in run.reward_terms)]
    needed += ["embedding"] * isinstance(run.new_network, ProductCriticNetwork)
    if run.new_network is None:
        needed.append("parent")
    else:
        _check_network(run, run.new_network, f"{where}.network")
    if hasattr(run, "reward") and not run.reward_terms:
        raise UserError(f"{where}.reward: give at least one term a weight above 0")
    _check_slots(study, run, run.corpus, needed, run.objective, where)
    encoder = study.features[run.features]
    if "siglip" in run.reward_terms and "siglip" not in getattr(encoder, "model", "").lower():
        raise UserError(
            f"{where}.reward.siglip: takes the photo's vector from the run's features, "
            f"so features.{run.features} must be a SigLIP model"
        )
    if isinstance(run, ClippedRun) and (run.dropout or run.feature_dropout):
        raise UserError(f"{where}: clipped takes no dropout, whose noise would set off the clip")
    if run.epochs == 0 and not isinstance(run.new_network, PretrainedNetwork):
        raise UserError(f"{where}.epochs: must be at least 1, unless the network is pretrained")
    if run.warmup > run.epochs:
        raise UserError(f"{where}.warmup: counts epochs, so it must be at most {run.epochs}")
    if isinstance(run, ScstRun) and run.baseline == "leave_one_out" and run.samples < 2:
        raise UserError(f"{where}.samples: leave_one_out needs at least 2")
    if isinstance(run, AlternatingRun) and 2 * run.period > run.epochs:
        raise UserError(f"{where}.period: must be at most half of epochs, so that A1 gets its turn")
    if isinstance(run, PolicyRun):
        methods = [name for name, kind in DECODERS.types.items() if kind.consults is None]
        methods += ["lookahead", "advantage"] * ("critic" in run.trains)
        decoders = {"validation": run.validation, "decoder": run.decoder and run.decoder.first}
        for key, decoder in decoders.items():
            if decoder and decoder.method not in methods:
                choices = " or ".join(methods)
                raise UserError(f"{where}.{key}.method: {run.objective} validates with {choices}")


def _check_network(run: Run, network: Network, where: str) -> None:
    name = network.architecture
    if network.role not in run.trains:
        allowed = [each for each, kind in NETWORKS.types.items() if kind.role in run.trains]
        raise UserError(f"{where}.architecture: {run.objective} trains {' or '.join(allowed)}")
    if isinstance(network, HiddenCriticNetwork | ProductCriticNetwork):
        is_hidden = isinstance(network, HiddenCriticNetwork)
        if network != type(network)(name, mlp_sizes=network.mlp_sizes):
            why = "reads the policy's state" if is_hidden else "starts as the embedding"
            raise UserError(f"{where}: {name} {why}, so it takes only mlp_sizes")
    if isinstance(network, PretrainedNetwork):
        own = PretrainedNetwork(name, prompt=network.prompt, rank=network.rank)
        if network != own:
            raise UserError(
                f"{where}: {name} is the model of its features, so it takes only prompt and rank"
            )


def _network(study: Study, run: Run, slot: str, where: str) -> Network:
    """Follow `slot` from run to run, up to the one that made the network."""
    for _ in study.runs:
        if run.new_network is not None:
            return run.new_network
        run = study.run_of(getattr(run, slot))
    raise UserError(f"{where}.{slot}: the {slot}s form a cycle")


def _check_policy(study: Study, run: Run, where: str) -> None:
    network, features = _network(study, run, "parent", where), study.features[run.features]
    name = network.architecture
    if isinstance(run, AlternatingRun) and name != "cascaded":
        raise UserError(f"{where}.objective: alternating needs a gate, and {name} has none")
    if getattr(run, "look_cost", 0) and name != "cascaded":
        raise UserError(f"{where}.look_cost: needs a gate, and {name} has none")
    if isinstance(network, HiddenCriticNetwork):
        policy = _network(study, study.run_of(run.parent), "parent", where).architecture
        if policy != "lstm":
            raise UserError(f"{where}.parent: {name} reads an lstm policy, not {policy}")
    if isinstance(network, PretrainedNetwork) and not isinstance(features, TowerFeatures):
        raise UserError(f"{where}.features: {name} needs those of kind tower, not {features.kind}")
    for key in ("label_smoothing", "word_dropout"):
        if isinstance(network, PretrainedNetwork) and vars(run).get(key):
            raise UserError(f"{where}.{key}: has no effect on {name}; remove it")
    if isinstance(run, ValueRun | ActorCriticRun) and _is_pretrained(study, run.parent, where):
        raise UserError(f"{where}.parent: a critic reads words, and {run.parent} writes subwords")
    if network.attends and not features.has_regions:
        raise UserError(f"{where}.features: {name} attends to regions; {features.kind} has none")


def _is_pretrained(study: Study, model: str | None, where: str) -> bool:
    return isinstance(_network(study, study.run_of(model), "parent", where), PretrainedNetwork)


def _check_actor_critic(study: Study, run: Run, where: str) -> None:
    if isinstance(run, ActorCriticRun):
        _check_critic(study, run.critic, [run.parent], where)
        source = study.run_of(run.critic)
        if source.used_reward != run.used_reward or run.embedding not in (None, source.embedding):
            raise UserError(
                f"{where}.reward: must be the one that {run.critic} has learned to expect"
            )


def _check_critic(
    study: Study, critic: str | None, policies: Collection[str | None], where: str
) -> None:
    """Another policy's hidden states would mean nothing to a critic that reads them."""
    source = study.run_of(critic)
    own = critic if "policy" in source.trains else source.parent
    network = _network(study, source, "critic", where)
    if isinstance(network, HiddenCriticNetwork) and policies != [own]:
        raise UserError(f"{where}.critic: {critic} reads the hidden state of {own} alone")


def _check_variant(study: Study, variant: Variant, where: str) -> None:
    if len(variant.members) != EXTRA_MEMBERS:
        raise UserError(f"{where}.members: expected {EXTRA_MEMBERS}, with {NONE} where unused")
    decoder, corpus = variant.decoder.first, study.run_of(variant.run).corpus
    members = [f"members[{i}]" for i, path in enumerate(variant.members) if path]
    _check_slots(study, variant, corpus, ("run", *members, decoder.consults), decoder.method, where)
    copies = len(variant.seed_groups(study.seeds_of(*variant.models))[0])
    if variant.critic is not None:
        _check_critic(study, variant.critic, variant.policies * copies, where)
    policy = _network(study, study.run_of(variant.run), "parent", where).architecture
    kinds = {_is_pretrained(study, model, where) for model in variant.policies}
    if True in kinds and (False in kinds or variant.helpers):
        raise UserError(f"{where}: a pretrained policy decodes with no network that reads words")
    if variant.looks and (members or copies > 1 or policy != "cascaded"):
        raise UserError(f"{where}.looks: needs one policy with a gate")


def _check_final(study: Study, path: Path) -> None:
    """Validation may choose nothing for a model that trains on it. Its helpers share its corpus."""
    entries: dict[str, tuple[Run, Run | Variant]] = {
        **{f"runs.{name}": (run, run) for name, run in study.runs.items()},
        **{f"variants.{name}": (study.run_of(v.run), v) for name, v in study.variants.items()},
    }
    for key, (run, entry) in entries.items():
        if "val" not in study.corpora[run.corpus].splits:
            continue
        cause = f"the corpus {run.corpus} trains on val, which then cannot"
        if run.keep != "last":
            raise UserError(f"{path}: {key}.keep: {cause} choose an epoch; set keep to last")
        grid = getattr(entry, "decoder", None)
        if lists := grid and [setting for setting, own in grid.options.items() if len(own) > 1]:
            raise UserError(
                f"{path}: {key}.decoder.{lists[0]}: {cause} choose from a list; give one value"
            )
        if isinstance(entry, Variant) and study.eval.split == "val":
            raise UserError(f"{path}: eval.split: {cause} score {key}; set eval.split to test")


def _check_slots(
    study: Study,
    entry: Run | Variant,
    corpus: str,
    needed: Collection[str | None],
    user: str,
    where: str,
) -> None:
    for slot, (model, role) in _slots(entry).items():
        if slot not in needed:
            if model is not None:
                raise UserError(f"{where}.{slot}: must be {NONE}, as {user} does not use it here")
            continue
        if model is None:
            raise UserError(f"{where}.{slot}: {user} needs a model here, as models/<run>")
        source = study.run_of(model)
        if role not in source.trains:
            raise UserError(f"{where}.{slot}: {model} holds no {role} network")
        if (source.features, source.corpus) != (entry.features, corpus):
            raise UserError(
                f"{where}.{slot}: {model} is trained on features {source.features} and corpus "
                f"{source.corpus}, not on {entry.features} and {corpus}"
            )
