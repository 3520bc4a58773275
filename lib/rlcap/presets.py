"""`rlcap preset`: merge a preset's values into `params.yaml`, and keep its comments."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from rlcap.config import AUTO, NONE
from rlcap.errors import UserError
from rlcap.files import read_text, write_text
from rlcap.rules import check_study
from rlcap.schema import suggest

BASE = "demo"  # holds every key; another preset holds what differs
OWN_ENTRIES = ("corpora", "runs", "variants")  # entries that the user has added here stay


def apply_preset(name: str, overrides: Sequence[str], params: Path, presets: Path) -> None:
    """Nothing is written unless the result is a valid study."""
    known = sorted(path.stem for path in presets.glob("*.yaml"))
    if not known:
        raise UserError(f"{presets}: no presets here; run this in the folder that holds dvc.yaml")
    if name not in known:
        raise UserError(f"there is no preset {name}; {suggest(name, known)}")
    wanted = _load(presets / f"{BASE}.yaml")
    preset = _load(presets / f"{name}.yaml")
    if "features" in preset:
        _assign(wanted["features"], preset["features"], remove=True)
    _assign(wanted, preset, remove=False)

    current = _load(params) if params.exists() else wanted
    for section in OWN_ENTRIES:
        for entry, value in (current.get(section) or {}).items():
            wanted[section].setdefault(entry, value)
    _assign(current, wanted, remove=True)
    for override in overrides:
        _override(current, override)

    check_study(current, params)
    _anchor(current["data"], "root", "data")
    _anchor(current["eval"], "spice_jars", "eval")
    for entry, encoder in current["features"].items():
        _anchor(encoder, "source", f"features.{entry}")
    text = io.StringIO()
    _yaml().dump(current, text)
    write_text(params, text.getvalue())


def _anchor(group: Any, key: str, where: str) -> None:
    """Experiments run in copies of this folder, from where a relative path leads nowhere."""
    if group.get(key, NONE) != NONE:
        path = Path(group[key]).expanduser().absolute()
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
