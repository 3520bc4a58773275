"""Readers for caption files: COCO annotations, Karpathy's JSON and Flickr token files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from rlcap.errors import UserError, warn
from rlcap.files import read_json, read_text

MAX_CHARACTERS = 10_000
LISTED = 5  # how many of the things left out a warning names

# The first "#0" ends the name, since captions hold "#" too. A third column is no part of a caption.
TOKEN_LINE = re.compile(r"(?P<file>[^\t]+?\.\w+)#\d+(?:\s++(?P<caption>[^\t]*))?")


@dataclass(frozen=True)
class Photo:
    id: int | str
    file: str  # relative to the dataset's folder; empty if the caption file names none
    split: str | None
    captions: tuple[str, ...]


def read_captions(path: Path) -> list[Photo]:
    """Read the photos of a caption file, in its order. Captions are kept as they were written."""
    photos = _read_json(path) if path.suffix.lower() == ".json" else _read_tokens(path)
    if not any(photo.captions for photo in photos):
        raise UserError(f"{path}: holds no captions")
    seen: dict[str, Photo] = {}
    for photo in photos:
        first = seen.setdefault(str(photo.id), photo)
        if first.split != photo.split:
            raise UserError(
                f"{path}: photo {photo.id} is in two splits, {first.split} and {photo.split}"
            )
        if first is not photo:
            raise UserError(f"{path}: photo {photo.id} is listed twice")
        longest = max(map(len, photo.captions), default=0)
        if longest > MAX_CHARACTERS:
            raise UserError(
                f"{path}: photo {photo.id} has a caption of {longest:,} characters; "
                f"the limit is {MAX_CHARACTERS:,}"
            )
    return photos


def report_left_out(path: Path, what: str, places: Sequence[object]) -> None:
    """Warn of unusable input, with its count and the first few places. Silent if there is none."""
    if places:
        names = list(dict.fromkeys(map(str, places)))
        listed = ", ".join(names[:LISTED]) + (", ..." if len(names) > LISTED else "")
        warn(f"{path}: {what}: {len(places):,} left out ({listed})")


def _read_json(path: Path) -> list[Photo]:
    document = read_json(path)
    if isinstance(document, dict) and "annotations" in document:
        return _read_coco(path, document)
    if isinstance(document, dict) and "images" in document:
        images = _field(document, "images", str(path), list)
        return [_karpathy_photo(image, f"{path}, images[{i}]") for i, image in enumerate(images)]
    raise UserError(
        f'{path}: neither COCO annotations (an object with "annotations") '
        'nor Karpathy\'s JSON (an object with "images")'
    )


def _read_coco(path: Path, document: dict[str, Any]) -> list[Photo]:
    # Keyed by text, so that the id 7 in one list finds "7" in the other.
    captions: dict[str, list[str]] = {}
    captioned: dict[str, int | str] = {}
    for index, annotation in enumerate(_field(document, "annotations", str(path), list)):
        place = f"{path}, annotations[{index}]"
        photo_id = _field(annotation, "image_id", place, int, str)
        captioned.setdefault(str(photo_id), photo_id)
        captions.setdefault(str(photo_id), []).append(_caption(annotation, "caption", place))

    images = _optional(document, "images", str(path), list)
    if not images:  # references made for scoring often leave the list out
        images = [{"id": photo_id} for photo_id in captioned.values()]
    photos = []
    for index, image in enumerate(images):
        place = f"{path}, images[{index}]"
        photo_id = _field(image, "id", place, int, str)
        file = _optional(image, "file_name", place, str) or ""
        photos.append(Photo(photo_id, file, None, tuple(captions.pop(str(photo_id), ()))))
    orphans = [photo_id for photo_id, texts in captions.items() for _ in texts]
    report_left_out(path, 'captions of a photo that "images" does not list', orphans)
    return photos


def _karpathy_photo(image: Any, place: str) -> Photo:
    captions = tuple(
        _caption(sentence, "raw", f"{place}.sentences[{index}]")
        for index, sentence in enumerate(_field(image, "sentences", place, list))
    )
    name = _field(image, "filename", place, str)
    coco_id = _optional(image, "cocoid", place, int, str)
    return Photo(
        id=name if coco_id is None else coco_id,
        file=str(PurePosixPath(_optional(image, "filepath", place, str) or "", name)),
        split=_optional(image, "split", place, str),
        captions=captions,
    )


def _read_tokens(path: Path) -> list[Photo]:
    captions: dict[str, list[str]] = {}
    unread = []
    # Not splitlines(), which would also break a caption at a form feed or U+2028.
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if match := TOKEN_LINE.fullmatch(line.strip()):
            captions.setdefault(match["file"], []).append(match["caption"] or "")
        elif line.strip():
            unread.append(f"line {number}")
    form = "of the form photo.jpg#0<tab>caption"
    if unread and not captions:
        raise UserError(
            f"{path}, {unread[0]}: not {form}, as in a Flickr token file; "
            "COCO's and Karpathy's files must be named *.json"
        )
    report_left_out(path, f"lines not {form}", unread)
    return [Photo(file, file, None, tuple(texts)) for file, texts in captions.items()]


def _caption(entry: Any, key: str, place: str) -> str:
    """An exported table has null for an empty cell. A missing key means another kind of file."""
    caption = _optional(entry, key, place, str)
    if key not in entry:
        raise UserError(f'{place}: "{key}" is missing')
    return caption or ""


def _field(entry: Any, key: str, place: str, *kinds: type) -> Any:
    value = _optional(entry, key, place, *kinds)
    if value is None:
        raise UserError(f'{place}: "{key}" is missing')
    return value


def _optional(entry: Any, key: str, place: str, *kinds: type) -> Any:
    if not isinstance(entry, dict):
        raise UserError(f"{place}: expected an object, found {entry!r:.40}")
    value = entry.get(key)
    if value is not None and type(value) not in kinds:  # isinstance would take true for an id
        names = {int: "a whole number", str: "text", list: "a list"}
        expected = " or ".join(names[kind] for kind in kinds)
        raise UserError(f'{place}: "{key}" must be {expected}, not {value!r:.40}')
    return value
