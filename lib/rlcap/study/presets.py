"""`rlcap preset`: switch `params.yaml` to a preset, or change some of its keys."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from rlcap.errors import UserError
from rlcap.settings.base import AUTO, NONE, check_known, suggest
from rlcap.settings.rules import Study, check_study
from rlcap.study.changes import describe_changes, leaves
from rlcap.study.params_file import as_document, load_document, parse, save_document
from rlcap.study.preflight import guard_inputs
from rlcap.study.recipes import Preset, drop_foreign, preset_names
from rlcap.watch import always_list_files, has_many_files

PRESETS = "presets"
OWN_ENTRIES = ("corpora", "runs", "variants")  # entries that the user has added here stay
# Where the stages write.
OUTPUTS = ("data/raw", "data/prepared", "data/features", "models", ".cards", "reports")


@dataclass(frozen=True)
class Applied:
    study: Study
    changes: list[str]  # in words
    backup: Path | None  # the earlier file, unless only the keys given have changed


def apply_preset(name: str, overrides: Sequence[str], params: Path, reset: bool = False) -> Applied:
    """The study's own preset changes only `overrides`, unless `reset`.

    Nothing is written unless the result is a valid study.
    """
    preset = Preset(name, params.parent / PRESETS)
    fresh = as_document(preset.values, compact=preset.repeats)
    before, values = preset.values, fresh
    if params.exists():
        values = load_document(params)
        before = deepcopy(values)
    if reset and before.get("preset") not in preset_names(params.parent / PRESETS):
        before.pop("preset", None)
    own = own_preset(before, params)
    switches = params.exists() and (reset or own.path != preset.path)
    if switches:
        _switch(values, own.values, fresh)
    was_custom = leaves(values).get("data.name") == "custom"
    given = _override(values, overrides)
    check_study(values, params)
    if values["data"]["name"] == "custom" and not was_custom:
        for entry, corpus in values["corpora"].items():  # another dataset's length would cut these
            if not _is_given(f"corpora.{entry}.max_length", given):
                corpus["max_length"] = AUTO
    _anchor_paths(values, given, params.parent)
    study = check_study(values, params)

    backup = _back_up(params) if switches else None
    save_document(values, params)
    guard_inputs(study, params.parent)
    if study.data.root and has_many_files(study.data.root):  # or DVC would read them all first
        always_list_files(True, params.parent)
    return Applied(study, describe_changes(before, values, own.values if switches else {}), backup)


def own_preset(values: Any, params: Path) -> Preset:
    """The one that the file names, or else the one that it is most like."""
    presets, own = params.parent / PRESETS, leaves(values).items()
    if values.get("preset") is not None:
        check_known(values["preset"], preset_names(presets), f"{params}: preset")
        return Preset(values["preset"], presets)
    return max(
        (Preset(name, presets) for name in preset_names(presets)),
        key=lambda each: sum(item in own for item in leaves(each.values).items()),
    )


def _switch(values: Any, old: Any, new: Any) -> None:
    """Entries that neither preset has are the user's, and stay. So do the features they use."""
    for section in OWN_ENTRIES:
        for entry, value in (values.get(section) or {}).items():
            if entry not in old[section] and entry not in new[section]:
                new[section][entry] = value
    used = [value for key, value in leaves(new["runs"]).items() if key.endswith(".features")]
    for entry, value in (values.get("features") or {}).items():
        if entry in used and entry not in new["features"]:
            new["features"][entry] = value
    _assign(values, new)


def _back_up(params: Path) -> Path:
    backup = next(p for n in count(1) if not (p := params.with_suffix(f".{n}.bak")).exists())
    shutil.copy(params, backup)
    return backup


def _is_given(key: str, given: Collection[str]) -> bool:
    return any(f"{key}.".startswith(f"{each}.") for each in given)


def _anchor_paths(values: Any, given: Collection[str], study: Path) -> None:
    """Experiments run in copies of this folder, from where a relative path leads nowhere."""
    data = values["data"]
    for group, key, name in _paths(values):
        if group.get(key, NONE) == NONE:
            continue
        path = Path(group[key]).expanduser()
        if _is_given(name, given):
            if name == "data.captions" and not path.exists():
                inside = Path(data.get("root", NONE), path)
                path = inside if inside.exists() else path
            if not path.exists():
                raise UserError(f"{name}: {path.resolve()} does not exist")
            group[key] = str(path.resolve())
        if group is data:
            _check_apart(path.resolve(), study.resolve(), name)


def _paths(values: Any) -> Iterator[tuple[Any, str, str]]:
    """Each setting that is a path: its group, its key there, and its dotted key."""
    yield from ((values["data"], key, f"data.{key}") for key in ("root", "captions"))
    yield values["eval"], "spice_jars", "eval.spice_jars"
    for entry, encoder in values["features"].items():
        yield encoder, "source", f"features.{entry}.source"


def _check_apart(path: Path, study: Path, key: str) -> None:
    """DVC would delete such an input, or take the study's outputs for changes to it."""
    if study.is_relative_to(path):
        raise UserError(
            f"{key}: {path} holds the study itself; "
            "name a folder that holds only the dataset, or make the study elsewhere"
        )
    for output in OUTPUTS:
        if path.is_relative_to(study / output) or (study / output).is_relative_to(path):
            raise UserError(
                f"{key}: {path} overlaps {output}, where `dvc repro` writes; "
                "move your files out of it"
            )


def _assign(target: Any, source: Any) -> None:
    """Set values one by one: replacing a whole mapping would lose the comments in it."""
    for key in [key for key in target if key not in source]:
        del target[key]
    for key, value in list(source.items()):
        if isinstance(value, dict) and isinstance(target.get(key), dict):
            _assign(target[key], value)
        else:
            target[key] = value
        target.move_to_end(key)


def split_override(override: str) -> tuple[list[str], str]:
    """The parts of its key, and its value as typed."""
    key, equals, text = override.partition("=")
    if not equals:
        raise UserError(f"{override}: expected KEY=VALUE, such as data.root=PATH")
    return key.split("."), text


def _override(values: Any, overrides: Sequence[str]) -> set[str]:
    """Returns the keys."""
    given: set[str] = set()
    for (*parents, last), text in map(split_override, overrides):
        group, key = values, ".".join([*parents, last])
        for part in parents:
            if not isinstance(group.get(part), dict):
                groups = [name for name, value in group.items() if isinstance(value, dict)]
                raise UserError(f"{key}: there is no group {part}; {suggest(part, groups)}")
            group = group[part]
        # Text stays text, so that a path may hold a colon or a hash sign.
        is_text = isinstance(group.get(last), str) and not (
            group[last] == AUTO and text.isdecimal()
        )
        group[last] = text if is_text else parse(text, key)
        given.add(key)
        drop_foreign(group, [each for each in group if ".".join([*parents, str(each)]) in given])
    return given
