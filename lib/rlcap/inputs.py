"""Keep a result from being filed under inputs that did not make it.

DVC hashes a stage's dependencies after its command has ended, so it takes an edit that was made
meanwhile for the result's cause. A stage therefore fails if they have changed since it began.
"""

import atexit
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from rlcap.errors import UserError
from rlcap.files import file_digest, value_digest
from rlcap.settings.params import PARAMS, read_yaml

PIPELINE = Path("dvc.yaml")
BEGAN_WITH = "RLCAP_INPUTS"  # `digests`, for a stage that begins before its process does
OWN_RECORDS = "stages/watched/"  # dependencies that the stages write themselves
CODE = ("lib/", "stages/")
SETTING = f"{PARAMS}: "  # before a key, in the name of an input

_spent: list[Path] | None = None  # None outside a guarded stage


def guard_stage() -> None:
    """From now to the end of this process. A script that is run by hand files nothing."""
    global _spent
    if (stage := os.environ.get("DVC_STAGE")) is None:
        return
    if BEGAN_WITH in os.environ:
        if changed := _changed(json.loads(os.environ[BEGAN_WITH])):
            raise UserError(f"{changed} changed as this stage began; run the same command again")
    else:
        os.environ[BEGAN_WITH] = json.dumps(digests(declared_inputs(stage)))  # for torchrun
    _spent = []
    atexit.register(_end_stage, json.loads(os.environ[BEGAN_WITH]), _spent)


def discard(paths: Iterable[Path]) -> None:
    """Delete a stage's checkpoints, but not before its result stands."""
    if _spent is None:
        _delete(paths)
    else:
        _spent.extend(paths)


def declared_inputs(stage: str) -> list[str]:
    """The paths and the settings that `dvc.yaml` gives as its dependencies."""
    group, _, key = stage.partition("@")
    entry, values = read_yaml(PIPELINE)["stages"].get(group, {}), read_yaml(PARAMS)
    if "do" in entry:
        items = _find(values, str(entry["foreach"]).strip("${}"))
        entry, values = entry["do"], values | {"key": key, "item": _find(items, key) or key}
    settings = [SETTING + name for name in entry.get("params", ()) if isinstance(name, str)]
    names = (
        re.sub(r"(?<!\\)\$\{(.+?)}", lambda found: str(_find(values, found[1])), str(name))
        for name in (*settings, *entry.get("deps", ()))
    )
    return [name.replace("\\${", "${") for name in names if not name.startswith(OWN_RECORDS)]


def digests(inputs: Iterable[str]) -> dict[str, str]:
    values = read_yaml(PARAMS)
    return {
        name: value_digest(
            yaml.safe_dump(_find(values, name.removeprefix(SETTING)))
            if name.startswith(SETTING)
            else sorted(_states(name))
        )
        for name in inputs
    }


def _states(dependency: str) -> Iterator[tuple[str, object]]:
    """Code goes by its content, so that an edit may be undone. Data is too large for that."""
    inside = (
        Path(folder, name)
        for folder, _, names in os.walk(dependency)
        for name in names
        if not (name.startswith(".") or name.endswith("~") or folder.endswith("__pycache__"))
    )
    for path in inside if Path(dependency).is_dir() else [Path(dependency)]:
        with suppress(FileNotFoundError):
            stat, is_code = path.stat(), dependency.startswith(CODE)
            yield str(path), file_digest(path) if is_code else (stat.st_size, stat.st_mtime_ns)


def _find(value: Any, path: str) -> Any:
    """What `a.b[0]` names, or None."""
    for part in re.findall(r"[^.\[\]]+", path):
        entries = dict(enumerate(value)) if isinstance(value, list) else value
        if not isinstance(entries, dict):
            return None
        value = next((entry for key, entry in entries.items() if str(key) == part), None)
    return value


def _changed(before: Mapping[str, str]) -> str:
    try:
        return ", ".join(name for name, now in digests(before).items() if now != before[name])
    except UserError:  # it is half edited
        return str(PARAMS)


def _end_stage(before: Mapping[str, str], spent: list[Path]) -> None:
    if changed := _changed(before):
        print(
            f"error: {changed} changed while this stage ran, so its result is not filed. Run the "
            "same command again. If you undo the change first, it goes on from its finished work",
            file=sys.stderr,
            flush=True,
        )
        os._exit(1)  # an exit handler has no other way to set the status
    _delete(spent)


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
