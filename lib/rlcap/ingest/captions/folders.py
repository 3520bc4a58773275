"""A folder in the place of a caption file."""

import re
from collections.abc import Sequence
from pathlib import Path

from rlcap.errors import UserError
from rlcap.files import read_text
from rlcap.ingest.captions.entries import (
    MAX_BYTES,
    SPLIT_NAMES,
    Entry,
    Photo,
    filled_lines,
    gather_photos,
)
from rlcap.photos.finding import SUFFIXES, files_under

METADATA = re.compile(r"metadata\.(jsonl|csv)", re.IGNORECASE)  # of a Hugging Face image folder
ANNOTATIONS = re.compile(r"captions_(?P<split>train|val)\d{4}\.json(\.gz)?")  # COCO's


def caption_files(source: Path) -> list[Path]:
    """The files that the captions of `source` are read from."""
    if not source.is_dir():
        return [source]
    files = files_under(source)
    for form in (METADATA, ANNOTATIONS, re.compile(r".+\.txt", re.IGNORECASE)):
        if found := [path for path in files if form.fullmatch(path.name)]:
            return found
    raise UserError(
        f"{source}: holds no metadata.jsonl, no COCO annotations and no .txt file beside a photo; "
        "name the caption file itself (data.captions in a study)"
    )


def is_sidecar(path: Path) -> bool:
    """Of the files that `caption_files` finds in a folder."""
    return path.suffix.lower() == ".txt"


def implied_split(relative: Path) -> str | None:
    """That of `captions_val2017.json`, or of a file under a folder such as `validation/`."""
    if found := ANNOTATIONS.fullmatch(relative.name):
        return found["split"]
    return next(filter(None, (SPLIT_NAMES.get(part.lower()) for part in relative.parts[:-1])), None)


def read_sidecars(folder: Path, files: Sequence[Path]) -> list[Photo]:
    """`dog.txt` or `dog.jpg.txt` holds the captions of `dog.jpg`, one on each line."""
    photos: dict[Path, list[Path]] = {}
    for path in files_under(folder):
        if path.suffix.lower() in SUFFIXES:
            photos.setdefault(path.with_suffix(""), []).append(path)
    entries = []
    for path in files:
        # With no photo beside it, the bare name is left to be looked for among the photos.
        named = path.with_suffix("")
        beside = photos.get(named, [])
        name = (beside[0] if len(beside) == 1 else named).relative_to(folder).as_posix()
        lines = filled_lines(read_text(path, MAX_BYTES))
        place = path.relative_to(folder)
        entries.append(Entry(str(place), name, lines or [""], implied_split(place)))
    return gather_photos(folder, entries)
