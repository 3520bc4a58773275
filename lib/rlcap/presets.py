"""`rlcap preset`: merge a preset's values into `params.yaml`, and keep its comments."""

import io
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from rlcap.changes import describe_changes, leaves
from rlcap.config import AUTO, NONE, Study
from rlcap.errors import UserError
from rlcap.files import read_text, write_text
from rlcap.private import keep_out_of_git
from rlcap.rules import check_known, check_study
from rlcap.schema import suggest
from rlcap.watch import watch_files

BASE = "demo"  # holds every key; another preset holds what differs
OWN_ENTRIES = ("corpora", "runs", "variants")  # entries that the user has added here stay
ONLY = "only"  # in a preset: by section, the entries of the base that it keeps
# Where the stages write.
OUTPUTS = ("data/raw", "data/prepared", "data/features", "models", "reports")


@dataclass(frozen=True)
class Applied:
    study: Study
    changes: list[str]  # in words
    backup: Path | None  # the earlier file, unless only the keys given have changed


def apply_preset(
    name: str, overrides: Sequence[str], params: Path, presets: Path, reset: bool = False
) -> Applied:
    """The study's own preset changes only `overrides`, unless `reset`.

    Nothing is written unless the result is a valid study.
    """
    known = sorted(path.stem for path in presets.glob("*.yaml"))
    if BASE not in known:
        raise UserError(
            f"{presets}: no presets here; run this in the folder that holds dvc.yaml, "
            "which `rlcap init DIR` makes"
        )
    if name not in known:
        raise UserError(f"there is no preset {name}; {suggest(name, known)}")
    whole = {each: _preset(each, presets) for each in known}
    before = _load(params) if params.exists() else whole[name]
    values = _load(params) if params.exists() else _preset(name, presets)  # a copy, to change
    if "preset" in before and not reset:
        check_known(before["preset"], known, f"{params}: preset")
    own = _own_preset(before, whole, name)
    switches = params.exists() and (reset or name != own)
    if switches:
        _switch(values, whole[own], _preset(name, presets))
    elif "preset" in values:
        values["preset"] = name
    was_custom = leaves(values).get("data.name") == "custom"
    given = {_override(values, override) for override in overrides}
    check_study(values, params)
    if values["data"]["name"] == "custom" and not was_custom:
        for entry, corpus in values["corpora"].items():  # another dataset's length would cut these
            if not _is_given(f"corpora.{entry}.max_length", given):
                corpus["max_length"] = AUTO
    _anchor_paths(values, given, params.parent)
    study = check_study(values, params)

    backup = _back_up(params) if switches else None
    text = io.StringIO()
    _yaml().dump(values, text)
    write_text(params, text.getvalue(), through=True)
    _guard_inputs(study, params.parent)
    return Applied(study, describe_changes(before, values, whole[own] if switches else {}), backup)


def _own_preset(values: Any, presets: dict[str, Any], wanted: str) -> str:
    """The one that the file names. If it names none, or is more like `wanted`, the nearest."""
    own = leaves(values)
    own.pop("preset", None)

    def likeness(name: str) -> tuple[int, bool]:
        theirs = leaves(presets[name])
        return sum(theirs.get(key) == value for key, value in own.items()), name == named

    named = values.get("preset")
    nearest = max(presets, key=likeness)
    return named if named in list(presets) and nearest != wanted else nearest


def _preset(name: str, presets: Path) -> Any:
    """The whole of its `params.yaml`."""
    values, preset = _load(presets / f"{BASE}.yaml"), _load(presets / f"{name}.yaml")
    if "features" in preset:
        _assign(values["features"], preset["features"], remove=True)
    for section, entries in preset.pop(ONLY, {}).items():
        for entry in [entry for entry in values[section] if entry not in entries]:
            del values[section][entry]
    _assign(values, preset, remove=False)
    if "preset" in values:
        values["preset"] = name
    return values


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
    _assign(values, new, remove=True)


def _back_up(params: Path) -> Path:
    backup = next(p for n in count(1) if not (p := params.with_suffix(f".{n}.bak")).exists())
    shutil.copy(params, backup)
    return backup


def _guard_inputs(study: Study, folder: Path) -> None:
    """The stages do the same, for a file that was edited by hand."""
    keep_out_of_git(study.data.root, study.data.captions, study.eval.spice_jars, study=folder)
    for encoder in study.features.values():
        keep_out_of_git(encoder.source, *map(str, encoder.config_files), study=folder)
    watch_files(
        {key: each.config_files for key, each in study.features.items()}, folder, is_all=True
    )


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


def _yaml() -> YAML:
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    return yaml


def _load(path: Path) -> Any:
    values = _parse(read_text(path), str(path))
    if not isinstance(values, dict):
        raise UserError(f"{path}: expected a mapping of settings")
    return values


def _parse(text: str, where: str) -> Any:
    try:
        return _yaml().load(text)
    except YAMLError as error:
        raise UserError(f"{where}: not valid YAML: {' '.join(str(error).split())}") from None


def _assign(target: Any, source: Any, remove: bool) -> None:
    """Set values one by one: replacing a whole mapping would lose the comments in it."""
    for key in [key for key in target if remove and key not in source]:
        del target[key]
    for key, value in source.items():
        if isinstance(value, dict) and isinstance(target.get(key), dict):
            _assign(target[key], value, remove)
        else:
            target[key] = value
            if remove and key in source.ca.items and key not in target.ca.items:
                target.ca.items[key] = source.ca.items[key]  # a key that comes back, as it was
    if remove:
        for key in list(source):
            target.move_to_end(key)


def _override(values: Any, override: str) -> str:
    """Returns the key."""
    key, equals, text = override.partition("=")
    if not equals:
        raise UserError(f"{override}: expected KEY=VALUE, such as data.root=PATH")
    *parents, last = key.split(".")
    for part in parents:
        if not isinstance(values.get(part), dict):
            groups = [name for name, value in values.items() if isinstance(value, dict)]
            raise UserError(f"{key}: there is no group {part}; {suggest(part, groups)}")
        values = values[part]
    # Text stays text, so that a path may hold a colon or a hash sign.
    is_text = isinstance(values.get(last), str) and not (values[last] == AUTO and text.isdecimal())
    values[last] = text if is_text else _parse(text, key)
    return key
