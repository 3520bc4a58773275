"""Make DVC see the inputs that a variable in `dvc.yaml` cannot name, by editing that file."""

import io
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from rlcap.files import read_json, read_text, write_json, write_text

PIPELINE = Path("dvc.yaml")
# Which of the features stages' dependencies were added here. They depend on this file too, or
# DVC's run cache would file the run that adds one under the dependencies that lacked it.
ADDED = Path("stages/watched.json")


def always_list_files(needed: bool, pipeline: Path = PIPELINE) -> None:
    """Have `download` run at each `dvc repro`, or no longer. What follows it goes by its result."""
    with _editing(pipeline) as stages:
        if stages["download"].get("always_changed", False) == needed:
            return
        if needed:
            stages["download"]["always_changed"] = True
        else:
            del stages["download"]["always_changed"]
    when = "each time, as DVC could miss a change" if needed else "only after a change"
    print(f"{pipeline}: download now looks at your files {when}", file=sys.stderr)


def watch_files(
    read: Mapping[str, Iterable[Path]], study: Path = Path(), is_all: bool = False
) -> None:
    """Make the features stages depend on the files that some entries read, or all of them."""
    before = read_json(study / ADDED) if (study / ADDED).exists() else {}
    wanted = ({} if is_all else before) | {key: list(map(str, each)) for key, each in read.items()}
    # DVC refuses to start a stage while one of its dependencies is missing.
    after = {key: paths for key, paths in wanted.items() if _exist(paths, study)}
    if after == before:
        return
    with _editing(study / PIPELINE) as stages:
        deps = stages["features"]["do"]["deps"]
        for path in _as_written(before.values()):
            if path in deps:
                deps.remove(path)
        deps.extend(_as_written(after.values()))
    write_json(study / ADDED, after)


def _exist(paths: list[str], study: Path) -> bool:
    return bool(paths) and all((study / path).exists() for path in paths)


def _as_written(groups: Iterable[list[str]]) -> list[str]:
    return sorted({path.replace("${", "\\${") for paths in groups for path in paths})


@contextmanager
def _editing(pipeline: Path) -> Iterator[Any]:
    """The stages. Comments are kept, and a file that was not changed is not written."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 120
    document = yaml.load(read_text(pipeline))
    before, after = io.StringIO(), io.StringIO()
    yaml.dump(document, before)
    yield document["stages"]
    yaml.dump(document, after)
    if after.getvalue() != before.getvalue():
        write_text(pipeline, after.getvalue())
