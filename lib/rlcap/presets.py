"""`rlcap preset`: merge a preset's values into `params.yaml`, and keep its comments."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from rlcap.config import AUTO, NONE, Study
from rlcap.errors import UserError
from rlcap.files import read_text, write_text
from rlcap.rules import check_study
from rlcap.schema import suggest

BASE = "demo"  # holds every key; another preset holds what differs
OWN_ENTRIES = ("corpora", "runs", "variants")  # entries that the user has added here stay
ONLY = "only"  # in a preset: by section, the entries of the base that it keeps
# DVC deletes what lies here before it runs a stage.
OUTPUTS = ("data/raw", "data/prepared", "data/features", "models", "reports")


def apply_preset(name: str, overrides: Sequence[str], params: Path, presets: Path) -> Study:
    """Nothing is written unless the result is a valid study."""
    known = {path.stem: _load(path) for path in sorted(presets.glob("*.yaml"))}
    if BASE not in known:
        raise UserError(
            f"{presets}: no presets here; run this in the folder that holds dvc.yaml, "
            "which `rlcap init DIR` makes"
        )
    if name not in known:
        raise UserError(f"there is no preset {name}; {suggest(name, known)}")
    wanted, preset = _load(presets / f"{BASE}.yaml"), known[name]
    if "features" in preset:
        _assign(wanted["features"], preset["features"], remove=True)
    for section, entries in preset.pop(ONLY, {}).items():
        for entry in [entry for entry in wanted[section] if entry not in entries]:
            del wanted[section][entry]
    _assign(wanted, preset, remove=False)

    current = _load(params) if params.exists() else wanted
    for section in OWN_ENTRIES:
        built_in = {entry for each in known.values() for entry in each.get(section, ())}
        for entry, value in (current.get(section) or {}).items():
            if entry not in built_in:
                wanted[section][entry] = value
    _assign(current, wanted, remove=True)
    for override in overrides:
        _override(current, override)

    study = check_study(current, params)
    _anchor_data(current["data"], params.parent)
    _anchor(current["eval"], "spice_jars", "eval")
    for entry, encoder in current["features"].items():
        _anchor(encoder, "source", f"features.{entry}")
    text = io.StringIO()
    _yaml().dump(current, text)
    write_text(params, text.getvalue())
    return study


def _anchor_data(data: Any, study: Path) -> None:
    _anchor(data, "root", "data")
    if NONE not in (data["root"], data["captions"]) and not Path(data["captions"]).exists():
        inside = Path(data["root"], data["captions"])
        data["captions"] = str(inside) if inside.exists() else data["captions"]
    _anchor(data, "captions", "data")
    for key in ("root", "captions"):
        if data[key] != NONE:
            _check_apart(Path(data[key]).resolve(), study.resolve(), f"data.{key}")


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
                f"{key}: {path} overlaps {output}, which `dvc repro` replaces; "
                "move your files out of it"
            )


def _anchor(group: Any, key: str, where: str) -> None:
    """Experiments run in copies of this folder, from where a relative path leads nowhere."""
    if group.get(key, NONE) != NONE:
        path = Path(group[key]).expanduser().resolve()
        if not path.exists():
            raise UserError(f"{where}.{key}: {path} does not exist")
        group[key] = str(path)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.width = 4096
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


def _override(values: Any, override: str) -> None:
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
