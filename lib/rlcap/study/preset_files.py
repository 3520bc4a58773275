"""Read a file in `presets/`, and make of it the contents of a `params.yaml`."""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from rlcap.errors import UserError
from rlcap.settings.base import NONE, check_known, suggest
from rlcap.settings.decoders import DECODERS, Decoder
from rlcap.settings.params import read_yaml
from rlcap.settings.recipes import (
    INPUTS,
    SLOTS,
    Values,
    deep_merge,
    expand_recipes,
    lineage,
    resolve,
    run_name,
    without_nulls,
)
from rlcap.settings.runs import RUNS
from rlcap.settings.variants import EXTRA_MEMBERS

PRESETS = "presets"
COMMON = "common/plan.yaml"
KEY_ORDER = ("recipe", "objective", "network", "validation", "decoder", *RUNS.fields)


class Preset:
    """In its file, a recipe also gives its runs' features, corpus and embedding."""

    def __init__(self, name: str, presets: Path) -> None:
        if name not in (known := preset_names(presets)):
            raise UserError(f"there is no preset {name}; {suggest(name, known)}")
        self.path = presets / f"{name}.yaml"
        if "recipes" not in (own := _read_preset(self.path)):
            raise UserError(f"{self.path}: has no recipes; start from a copy of another preset")
        self.params = params = deep_merge(read_yaml(presets / COMMON), own | {"preset": name})
        for section, kept in params.pop("only", {}).items():
            params[section] = {key: each for key, each in params[section].items() if key in kept}
        params["data"] = without_nulls(params["data"])
        if params.get("repeated") is None:
            params.pop("repeated", None)
        self.recipes: Values = params["recipes"]
        runs, variants = params["runs"], params["variants"]
        params |= {"recipes": {}, "runs": {}, "variants": {}}
        for key, entry in runs.items():
            if entry is not None:
                where = f"{self.path}: runs.{key}"
                params["runs"][key] = run_line(entry, self.recipes, params["runs"], where)
        self.copy_missing_recipes(
            params, [*params["runs"].values(), *filter(None, variants.values())]
        )
        for key, entry in variants.items():
            if entry is not None:
                where = f"{self.path}: variants.{key}"
                params["variants"][key] = variant_line({"run": key} | entry, params, where)

    @cached_property
    def values(self) -> Values:
        """Spelt out."""
        return dict(expand_recipes(self.params, str(self.path)))

    def copy_missing_recipes(self, params: Values, entries: Collection[Values]) -> None:
        """Give `params` those of the entries' recipes that it lacks."""
        known = self.recipes | params["recipes"]
        needed = {name for entry in entries for name in lineage(entry, known, str(self.path))}
        for name, recipe in self.recipes.items():
            if name in needed and name not in params["recipes"]:
                keys = dict.fromkeys([*KEY_ORDER, *recipe])
                params["recipes"][name] = {
                    key: recipe[key] for key in keys if key in recipe and key not in INPUTS
                }


def run_line(entry: Values, recipes: Values, runs: Mapping[str, Any], where: str) -> Values:
    """With all the inputs that DVC needs. It takes the features and the corpus of its parent."""
    run = without_nulls(resolve(entry, recipes, where))
    inputs = {key: run[key] for key in ("features", "corpus") if key in run}
    if (parent := run_name(run.get("parent", NONE))) != NONE:
        check_known(parent, runs, f"{where}.parent")
        inputs = {key: entry.get(key, runs[parent].get(key)) for key in ("features", "corpus")}
    inputs |= {slot: model_path(run.get(slot, NONE)) for slot in SLOTS}
    first = {"recipe": entry["recipe"]} if "recipe" in entry else {}
    return first | inputs | {key: entry[key] for key in entry if key not in INPUTS}


def variant_line(entry: Values, params: Values, where: str) -> Values:
    """With all the inputs that DVC needs. A decoder that needs a critic takes its run's."""
    check_known(name := run_name(entry["run"]), params["runs"], f"{where}.run")
    run, members = params["runs"][name], [*entry.get("members", ()), *[NONE] * EXTRA_MEMBERS]
    line = {"recipe": entry["recipe"]} if "recipe" in entry else {}
    line |= {"run": model_path(name), "features": run.get("features")}
    line |= {slot: model_path(entry.get(slot, NONE)) for slot in ("critic", "embedding")}
    line |= {"members": [model_path(each) for each in members[:EXTRA_MEMBERS]]}
    line |= {key: value for key, value in entry.items() if key not in line}
    if "recipe" not in line | run:  # the file will give it nothing to inherit
        inherited = run.get("decoder") or run.get("validation", {})
        line["decoder"] = deep_merge(inherited, line.get("decoder", {}))
    decoder = expand_recipes(params | {"variants": {name: line}})["variants"][name]["decoder"]
    method = decoder.get("method") if isinstance(decoder, dict) else None
    if DECODERS.types.get(str(method), Decoder).consults == "critic" and "critic" not in entry:
        line["critic"] = line["run"]
    return line


def model_path(run: object) -> str:
    return NONE if run == NONE else f"models/{run_name(run)}"


def preset_names(presets: Path) -> list[str]:
    if (presets / COMMON).is_file():
        return sorted(path.stem for path in presets.glob("*.yaml"))
    if (presets / "demo.yaml").is_file():
        raise UserError("this study was made by an earlier rlcap; run `rlcap upgrade` first")
    raise UserError(
        f"{presets}: no presets here; run this in the folder that holds dvc.yaml, "
        "which `rlcap init DIR` makes"
    )


def _read_preset(path: Path, derived: Collection[str] = ()) -> Values:
    """With the settings of the preset that it names as its `base`."""
    own = read_yaml(path)
    if not isinstance(own, dict):
        raise UserError(f"{path}: expected a mapping of settings")
    if (base := own.pop("base", None)) is None:
        return own
    seen = [*derived, path.stem]
    check_known(base, [n for n in preset_names(path.parent) if n not in seen], f"{path}: base")
    return deep_merge(_read_preset(path.with_name(f"{base}.yaml"), seen), own)
