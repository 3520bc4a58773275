"""Make each stage's plan from the study's settings."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from rlcap.errors import UserError
from rlcap.files import file_digest, read_json, value_digest, write_json
from rlcap.metrics.base import PAPERS_ORDER
from rlcap.plan.code import Code
from rlcap.plan.reading import FOLDER, FORMAT, SOURCES, plan_file
from rlcap.settings.base import check_known
from rlcap.settings.decoders import DecoderGrid
from rlcap.settings.encoders import Encoder
from rlcap.settings.networks import ARCHITECTURES
from rlcap.settings.params import PARAMS, read_yaml
from rlcap.settings.rules import Study, check_study, keep_metric
from rlcap.settings.runs import PolicyRun, Run
from rlcap.settings.variants import Variant

Plans = dict[str, dict[str, Any]]  # by stage


def write_plans() -> Study:
    """Into `plan/`, for the study in the working directory, which is returned."""
    code = Code()
    sources = {path.as_posix(): file_digest(path) for path in (PARAMS, *code.files)}
    study = check_study(read_yaml(PARAMS), PARAMS)
    files = {plan_file(stage): plan for stage, plan in make_plans(study, code).items()}
    for path in set(FOLDER.rglob("*.json")) - set(files):
        path.unlink()
    for path, plan in files.items():
        if not path.exists() or read_json(path) != plan:
            write_json(path, plan)
    write_json(SOURCES, {"format": FORMAT, "files": sources})
    return study


def plan_of(stage: str) -> dict[str, Any]:
    plans = make_plans(check_study(read_yaml(PARAMS), PARAMS), Code())
    check_known(stage, plans, str(PARAMS))
    return plans[stage]


def make_plans(study: Study, code: Code) -> Plans:
    def plan(script: str, components: Iterable[str] = (), /, **settings: object) -> dict[str, Any]:
        names = sorted(set(components))
        planned = {"format": FORMAT, "settings": as_values(settings), "components": names}
        return planned | {"code": code.digests(script, names)}

    plans = {
        "download": plan("download", data=study.data),
        "prepare": plan("prepare", corpora=study.corpora, tokenizer=study.data.tokenizer),
    }
    for name, encoder in study.features.items():
        digests = _config_digests(encoder)
        plans[f"features@{name}"] = plan(
            "features", [encoder.module], encoder=encoder, config_digests=digests
        )
    for name, run in study.runs.items():
        settings = {"run": run, "seeds": study.seeds_of(name), "precision": study.precision}
        settings["spice_jars"] = study.eval.spice_jars if run.keep == "spice" else None
        plans[f"train@{name}"] = plan("train", _run_components(study, run), **settings)
        _require_files(plans[f"train@{name}"], f"{PARAMS}: runs.{name}")
    for name, variant in study.variants.items():
        settings = {
            "variant": variant,
            "seeds": study.seeds_of(*variant.models),
            "eval": study.eval,
        }
        plans[f"evaluate@{name}"] = plan(
            "evaluate", _variant_components(study, variant), **settings
        )
    shown = {"runs": study.runs, "variants": study.variants, "headline": study.headline}
    metrics = (f"metrics.{name}" for name in (*PAPERS_ORDER, *study.metrics))
    plans["report"] = plan("report", metrics, **shown, report=study.report)
    return plans | {"cards": plan("cards")}


def _run_components(study: Study, run: Run) -> Iterator[str]:
    """Its objective, reward terms, networks, decoders and the metric that it keeps by."""
    yield run.module
    yield from (f"rewards.{term}" for term in run.reward_terms)
    yield from _networks(study, run)
    if run.keep_module:
        yield from (run.keep_module, f"metrics.{keep_metric(run)}")
    if isinstance(run, PolicyRun):
        yield run.validation.module
        yield from [run.decoder.first.module] if run.decoder else []


def _variant_components(study: Study, variant: Variant) -> Iterator[str]:
    yield from (f"metrics.{name}" for name in study.eval.metrics_of(variant, is_long=True))
    yield variant.decoder.first.module
    for model in variant.models:
        yield from _networks_of_model(study, model)


def _networks(study: Study, run: Run) -> Iterator[str]:
    """The classes of the network that it creates, and of those that it builds on."""
    if run.new_network:
        yield f"models.{ARCHITECTURES[run.new_network.architecture][1]}"
    for model in run.models.values():
        yield from _networks_of_model(study, model)


def _networks_of_model(study: Study, model: str) -> Iterator[str]:
    if Path(model).name in study.runs:
        yield from _networks(study, study.run_of(model))
    else:  # its run was removed
        for network in read_json(Path(model, "model.json"))["networks"].values():
            yield f"models.{ARCHITECTURES[network['architecture']][1]}"


def _require_files(plan: dict[str, Any], where: str) -> None:
    """A policy may be listed before its file is written."""
    for component in plan["components"]:
        module = component.rpartition(".")[0] if component.startswith("models.") else component
        stem = f"lib/rlcap/{module.replace('.', '/')}"
        if not {f"{stem}.py", f"{stem}/__init__.py"} & plan["code"].keys():
            raise UserError(f"{where}: needs {stem}.py, which is not there")


def _config_digests(encoder: Encoder) -> dict[str, str]:
    """Of the files beside its `source`. A folder may be huge, so it goes by sizes and times."""
    digests = {}
    for path in encoder.config_files:
        if path.is_dir():
            with os.scandir(path) as files:
                states = sorted((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files)
            digests[path.name] = value_digest(states)
        elif path.exists():
            digests[path.name] = file_digest(path)
    return digests


def as_values(settings: Any) -> Any:
    """As `params.yaml` would spell them out, with every default."""
    if isinstance(settings, Run) and settings.used_reward:  # a weight of 0 changes no plan
        settings = replace(settings, reward=settings.used_reward)  # type: ignore[call-arg]
    if isinstance(settings, DecoderGrid):
        return as_values(settings.first) | as_values(settings.options)
    if is_dataclass(settings):
        return {field.name: as_values(getattr(settings, field.name)) for field in fields(settings)}
    if isinstance(settings, dict):
        return {key: as_values(value) for key, value in settings.items()}
    return list(map(as_values, settings)) if isinstance(settings, tuple) else settings
