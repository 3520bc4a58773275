"""Make DVC see the inputs that a variable in `dvc.yaml` cannot name, by editing that file.

The edits are to its text, since writing it out again would move every line.
"""

import json
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import yaml

from rlcap.errors import UserError
from rlcap.files import file_digest, read_json, read_text, value_digest, write_json, write_text
from rlcap.inputs import OWN_RECORDS, PIPELINE

ALWAYS = "always_changed: true  # set by this stage, which watches your files in place of DVC"
INPUTS = ("${data.root}", "${data.captions}")
MANY_FILES = 10_000  # on which DVC spends seconds at each run
# What was edited. Each stage depends on its file, so DVC files the run that makes an edit under
# the edited state, and runs the stage again if Git takes the edit back.
FLAGGED, ADDED = (Path(OWN_RECORDS, f"{stage}.json") for stage in ("download", "features"))


def has_many_files(root: str) -> bool:
    counts = accumulate(len(files) for _, _, files in os.walk(Path(root).expanduser()))
    return any(count > MANY_FILES for count in counts)


def always_list_files(needed: bool, study: Path = Path()) -> None:
    """Have `download` run at each `dvc repro`, or no longer. What follows it goes by its result.

    Meanwhile it does not depend on the dataset's files, so that DVC does not read them too.
    """
    write_json(study / FLAGGED, {"always_changed": needed})
    pipeline = study / PIPELINE
    text = read_text(pipeline)
    stage = _find(text, pipeline, "stages", "download")
    keys = [key for key, _ in stage.value]
    line, start = f"{ALWAYS}\n{' ' * keys[0].start_mark.column}", keys[0].start_mark.index
    if needed and "always_changed" not in [key.value for key in keys]:
        text = _edit_deps(text[:start] + line + text[start:], pipeline, ["download"], INPUTS, ())
        write_text(pipeline, text, through=True)
        print(f"{pipeline}: download will look at the dataset at each run", file=sys.stderr)
    elif not needed and line in text:
        text = _edit_deps(text.replace(line, ""), pipeline, ["download"], INPUTS, INPUTS)
        write_text(pipeline, text, through=True)


def watch_files(read: Mapping[str, Sequence[Path]], study: Path) -> None:
    """Make the features stages depend on the files that each entry reads."""
    before = read_json(study / ADDED) if (study / ADDED).exists() else {}
    # DVC refuses to start a stage while one of its dependencies is missing. It also misses an edit
    # to dvc.yaml until its next start, so until then the digests must stand for the files.
    after = {
        key: {str(path): _digest(study / path) for path in paths}
        for key, paths in read.items()
        if paths and all((study / path).exists() for path in paths)
    }
    if after == before:
        return
    pipeline = study / PIPELINE
    old, new = _as_written(before), _as_written(after)
    text = _edit_deps(read_text(pipeline), pipeline, ["features", "do"], [*old, *new], new)
    write_text(pipeline, text, through=True)
    write_json(study / ADDED, after)


def _digest(path: Path) -> str:
    """A folder may hold a file for each photo, and every stage asks, so those are not read."""
    if not path.is_dir():
        return file_digest(path)
    with os.scandir(path) as files:
        return value_digest(sorted((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files))


def _edit_deps(
    text: str, pipeline: Path, stage: Sequence[str], old: Sequence[str], new: Sequence[str]
) -> str:
    """Take `old` out of a stage's dependencies, and put `new` first."""
    deps = _find(text, pipeline, "stages", *stage, "deps")
    first = deps.value[0].start_mark
    for dep, following in reversed(list(pairwise(deps.value))):
        if dep.value in old:
            text = text[: dep.start_mark.index] + text[following.start_mark.index :]
    indent = " " * first.column
    between = f",\n{indent}" if deps.flow_style else f"\n{indent[2:]}- "
    added = "".join(json.dumps(path, ensure_ascii=False) + between for path in new)
    return text[: first.index] + added + text[first.index :]


def _as_written(files: Mapping[str, Iterable[str]]) -> list[str]:
    return sorted({path.replace("${", "\\${") for paths in files.values() for path in paths})


def _find(text: str, pipeline: Path, *keys: str) -> Any:
    """A node of the file, which knows its place in the text."""
    try:
        node: Any = yaml.compose(text, yaml.SafeLoader)
        for key in keys:
            node = {name.value: value for name, value in node.value}[key]
    except (yaml.YAMLError, KeyError):
        raise UserError(f"{pipeline}: cannot find {'.'.join(keys)} in it") from None
    return node
