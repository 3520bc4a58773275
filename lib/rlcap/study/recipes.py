"""Spell a preset out: its runs from their recipes, and its variants from their runs."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from rlcap.errors import UserError
from rlcap.settings.base import NONE, Family, check_known, suggest
from rlcap.settings.decoders import DECODERS, Decoder
from rlcap.settings.encoders import ENCODERS
from rlcap.settings.networks import NETWORKS
from rlcap.settings.params import read_yaml
from rlcap.settings.runs import RUNS
from rlcap.settings.variants import FURTHER_MEMBERS

Values = dict[str, Any]

PLAN = "common/plan.yaml"
FAMILIES: tuple[Family[Any], ...] = (RUNS, NETWORKS, DECODERS, ENCODERS)
SLOTS = ("parent", "critic", "embedding")
FIRST_KEYS = ("objective", "features", "corpus", *SLOTS, "network", "validation", "decoder")


class Preset:
    def __init__(self, name: str, presets: Path) -> None:
        if name not in (known := preset_names(presets)):
            raise UserError(f"there is no preset {name}; {suggest(name, known)}")
        self.path = presets / f"{name}.yaml"
        plan, own = read_yaml(presets / PLAN), _read_preset(self.path)
        if "recipes" not in own:
            raise UserError(f"{self.path}: has no recipes; start from a copy of another preset")
        self.values = values = overlay(plan, own | {"preset": name})
        for section, kept in values.pop("only", {}).items():
            values[section] = {key: each for key, each in values[section].items() if key in kept}
        for section in ("runs", "variants"):
            values[section] = {k: each for k, each in values[section].items() if each is not None}
        self.recipes: Values = values.pop("recipes")
        values["data"] = _without_nulls(values["data"])
        entries, values["runs"] = values["runs"], {}
        roots = {key: self._root(entry.get("recipe", key)) for key, entry in entries.items()}
        self.repeats = _repeats(roots, values["variants"])
        for key, entry in entries.items():
            values["runs"][key] = self.run(entry, values["runs"], f"{self.path}: runs.{key}")
        for key, entry in values["variants"].items():
            where = f"{self.path}: variants.{key}"
            values["variants"][key] = variant({"run": key} | entry, values["runs"], where)

    def run(self, entry: Values, runs: Mapping[str, Any], where: str) -> Values:
        """It takes the features, the corpus and, unless it has one, the decoder of its parent."""
        run = _without_nulls(self.resolve(entry, where))
        run |= {slot: model_path(run.get(slot, NONE)) for slot in SLOTS}
        if run["parent"] != NONE:
            check_known(Path(run["parent"]).name, runs, f"{where}.parent")
            parent = runs[Path(run["parent"]).name]
            run |= {key: parent.get(key) for key in ("features", "corpus") if key not in entry}
            if run.get("objective") == "cross_entropy" and "network" not in entry:
                run.pop("network", None)
            own = run.get("decoder", {})
            names_none = isinstance(own, dict) and "method" not in own
            can_have = "decoder" not in RUNS.foreign(run | {"decoder": own})
            if names_none and can_have and "decoder" in parent and parent["critic"] == NONE:
                run["decoder"] = parent["decoder"] | own
            elif names_none and own and isinstance(run.get("validation"), dict):
                run["decoder"] = run["validation"] | own
        for key in {"validation", "decoder"} & run.keys():
            run[key] = _in_order(run[key], DECODERS.fields)
        return _in_order(run, (*FIRST_KEYS, *RUNS.fields))

    def _root(self, recipe: str) -> str:
        """The recipe that it derives from, at the end of the chain. `resolve` refuses a circle."""
        for _ in self.recipes:
            recipe = self.recipes.get(recipe, {}).get("recipe", recipe)
        return recipe

    def resolve(self, entry: Values, where: str, seen: Collection[str] = ()) -> Values:
        """With the keys of its `recipe`, which may have a recipe in its turn."""
        if (name := entry.get("recipe")) is None:
            return entry
        check_known(name, [each for each in self.recipes if each not in seen], f"{where}.recipe")
        inherited = self.resolve(self.recipes[name], where, [*seen, name])
        return overlay(inherited, {key: entry[key] for key in entry if key != "recipe"})


def _read_preset(path: Path, derived: Collection[str] = ()) -> Values:
    """With the settings of the preset that it names as its `base`."""
    own = read_yaml(path)
    if not isinstance(own, dict):
        raise UserError(f"{path}: expected a mapping of settings")
    if (base := own.pop("base", None)) is None:
        return own
    seen = [*derived, path.stem]
    check_known(base, [n for n in preset_names(path.parent) if n not in seen], f"{path}: base")
    return overlay(_read_preset(path.with_name(f"{base}.yaml"), seen), own)


def _repeats(runs: Mapping[str, str], variants: Values) -> set[str]:
    """The entries that only repeat what one above them spells out. `runs` has their recipes."""
    first = {recipe: key for key, recipe in reversed([*runs.items()])}
    later = {f"runs.{key}" for key in runs if key not in first.values()}
    return later | {f"variants.{key}" for key in list(variants)[1:]}


def variant(entry: Values, runs: Mapping[str, Any], where: str) -> Values:
    """Its `decoder` holds what differs from its run's."""
    check_known(Path(entry["run"]).name, runs, f"{where}.run")
    run = runs[Path(entry["run"]).name]
    decoder = overlay(run.get("decoder") or run.get("validation", {}), entry.get("decoder", {}))
    looks_ahead = DECODERS.types.get(str(decoder.get("method")), Decoder).consults == "critic"
    members = [*entry.get("members", ()), *[NONE] * FURTHER_MEMBERS][:FURTHER_MEMBERS]
    whole = {
        "run": model_path(entry["run"]),
        "features": run.get("features"),
        "critic": model_path(entry.get("critic", entry["run"] if looks_ahead else NONE)),
        "embedding": model_path(entry.get("embedding", NONE)),
        "members": list(map(model_path, members)),
        "decoder": _in_order(decoder, DECODERS.fields),
    }
    return whole | {key: value for key, value in entry.items() if key not in whole}


def preset_names(presets: Path) -> list[str]:
    if (presets / PLAN).is_file():
        return sorted(path.stem for path in presets.glob("*.yaml"))
    if (presets / "demo.yaml").is_file():
        raise UserError("this study was made by an earlier rlcap; run `rlcap upgrade` first")
    raise UserError(
        f"{presets}: no presets here; run this in the folder that holds dvc.yaml, "
        "which `rlcap init DIR` makes"
    )


def overlay(base: Values, changes: Values) -> Values:
    """`base` with `changes`, at every depth."""
    merged = dict(base)
    for key, value in changes.items():
        is_group = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = overlay(base[key], value) if is_group else value
    drop_foreign(merged, changes)
    return merged


def drop_foreign(group: Values, changed: Collection[str]) -> None:
    """Where `changed` names another type, such as a `method`, the earlier type's own keys go."""
    for family in FAMILIES:
        for key in family.foreign(group) if family.key in changed else ():
            if key not in changed:
                del group[key]


def model_path(run: object) -> str:
    return NONE if run == NONE else f"models/{str(run).removeprefix('models/').rstrip('/')}"


def _without_nulls(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    return {key: _without_nulls(value) for key, value in values.items() if value is not None}


def _in_order(values: Any, keys: Collection[str]) -> Any:
    if not isinstance(values, dict):
        return values
    return {key: values[key] for key in keys if key in values} | values
