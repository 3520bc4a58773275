"""Keep a result from being filed under inputs that did not make it.

DVC hashes a stage's dependencies after its command has ended, so it takes an edit that was made
meanwhile for the result's cause. A stage therefore fails if they have changed since it began.
"""

import atexit
import json
import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from rlcap import files
from rlcap.errors import UserError
from rlcap.files import file_digest, value_digest
from rlcap.settings.params import PARAMS, read_yaml

PIPELINE = Path("dvc.yaml")
# The variable that holds `digests`, for a stage that begins before its process does. A study's
# copy of this code may differ from the runner's, and then does not go by the other's digests.
BEGAN_WITH = f"RLCAP_INPUTS_{file_digest(Path(__file__))}_{file_digest(Path(files.__file__))}"
OWN_RECORDS = "stages/watched/"  # dependencies that the stages write themselves
CODE = ("lib/", "stages/")
# What .dvcignore hides, and editors' files. The manifest stands for the rest of data/raw.
UNWATCHED = re.compile(r"/__pycache__/|/\.[^/]*$|~$|^models/.*/README\.md$|^data/raw/(?!manifest)")
SETTING = f"{PARAMS}: "  # before a key, in the name of an input
CLOCK_SLACK = 2  # seconds, by which a file's time may lag

_checking = threading.Lock()  # a check reads files too
_spent: list[Path] | None = None  # None outside a guarded stage


def guard_stage() -> None:
    """From now to the end of this process. A script that is run by hand files nothing."""
    global _spent
    if (stage := os.environ.get("DVC_STAGE")) is None:
        return
    checked = time.time() - CLOCK_SLACK  # files up to this time
    if BEGAN_WITH in os.environ:
        _require(json.loads(os.environ[BEGAN_WITH]))
    else:
        os.environ[BEGAN_WITH] = json.dumps(digests(declared_inputs(stage)))  # for torchrun
    before, _spent = json.loads(os.environ[BEGAN_WITH]), []

    def on_reading(event: str, arguments: tuple[Any, ...]) -> None:
        """An edit that is undone before the end has done its harm if it was read."""
        nonlocal checked
        if event == "open" and str(arguments[0]).endswith((".py", PARAMS.name)):
            with suppress(OSError):
                if (edited := Path(arguments[0]).stat().st_mtime) > checked:
                    checked = edited
                    _require(before)

    sys.addaudithook(on_reading)
    atexit.register(_end_stage, before, _spent)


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
    found = (Path(folder, name) for folder, _, names in os.walk(dependency) for name in names)
    inside = (path for path in found if not UNWATCHED.search(str(path)))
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


def _require(before: Mapping[str, str]) -> None:
    """It ends the process, since an exit handler or an import cannot pass an error on."""
    if not _checking.acquire(blocking=False):
        return
    try:
        changed = [name for name, now in digests(before).items() if now != before[name]]
    except (UserError, OSError):  # it is half edited
        changed = [str(PARAMS)]
    finally:
        _checking.release()
    if changed:
        print(
            f"error: {', '.join(changed)} changed while this stage ran, so no result is filed. Run "
            "the same command again. If you undo the change first, it goes on from where it was",
            file=sys.stderr,
            flush=True,
        )
        os._exit(1)


def _end_stage(before: Mapping[str, str], spent: list[Path]) -> None:
    _require(before)
    _delete(spent)


def _delete(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
