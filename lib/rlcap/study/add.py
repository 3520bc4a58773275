"""`rlcap add`: a run from one of the preset's recipes, and its row of the results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlcap.errors import UserError
from rlcap.settings.base import NONE, check_known
from rlcap.settings.rules import Study, check_study
from rlcap.study.params_file import as_document, load_document, parse, save_document
from rlcap.study.presets import PRESETS, own_preset, split_override
from rlcap.study.recipes import Values, overlay, preset_names, variant

# How a network that writes no captions gets a row: it helps to decode its parent.
HELPING: dict[str, Values] = {
    "critic": {"method": "lookahead", "beam": 3, "policy_weight": [0.2, 0.4, 0.6, 0.8, 1]},
    "embedding": {"method": "rerank", "beam": [5, 10, 25]},
}


def add_run(
    name: str, recipe: str, parent: str | None, overrides: Sequence[str], params: Path
) -> Study:
    """Nothing is written unless the result is a valid study."""
    preset_names(params.parent / PRESETS)
    values = load_document(params)
    check_study(values, params)
    runs, preset = values["runs"], own_preset(values, params)
    for section in ("runs", "variants"):
        if name in values[section]:
            raise UserError(f"{params}: {section}.{name} is there already; choose another name")
    # The plan names recipes that this preset may have no settings for.
    usable = [key for key in preset.recipes if "epochs" in preset.resolve({"recipe": key}, "")]
    check_known(recipe, usable, "--recipe")
    entry: Values = {"recipe": recipe}
    if parent is not None:
        check_known(Path(parent).name, runs, "--parent")
        entry["parent"] = Path(parent).name
    for keys, text in map(split_override, overrides):
        change: Any = parse(text, ".".join(keys))
        for key in reversed(keys[2:] if keys[:2] == ["runs", name] else keys):
            change = {key: change}
        entry = overlay(entry, change if isinstance(change, dict) else {"": change})

    where = f"{params}: runs.{name}"
    run = preset.run(entry, runs, where)
    policy = run["parent"]
    if run.get("objective") == "ranking":  # it trains alone, and reranks the parent's captions
        run["parent"] = NONE
    elif policy == NONE and "features" not in run:
        raise UserError(
            f"--parent: the recipe {recipe} builds on a run; name one of: {', '.join(runs)}"
        )
    runs[name] = as_document(run, f"runs.{name}")
    role = check_study(values, params).runs[name].trains[0]
    if role == "policy" or policy != NONE:
        row: Values = {"run": name}
        if role != "policy":
            row = {"run": policy, role: name, "decoder": HELPING[role]}
        key = f"variants.{name}"
        values["variants"][name] = as_document(variant(row, runs, where), key, compact=[key])
    study = check_study(values, params)
    save_document(values, params)
    return study
