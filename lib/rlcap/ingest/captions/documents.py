"""Caption files in JSON: COCO annotations, Karpathy's file, and lists or lines of records."""

import json
import math
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from rlcap.errors import UserError
from rlcap.files import parse_json
from rlcap.ingest.captions.columns import MAX_COLUMNS, Cell, read_rows, refuse_columns
from rlcap.ingest.captions.entries import Photo, caption_text, is_photo_name
from rlcap.problems import Report
from rlcap.settings.data import Columns


def read_document(path: Path, text: str, columns: Columns, report: Report) -> list[Photo]:
    document = parse_json(text, path)
    if isinstance(document, list):
        records = {f"record {number}": record for number, record in enumerate(document, 1)}
        return _read_records(path, records, columns, report)
    refuse_columns(path, columns, "JSON that is not a list of records")
    if isinstance(document, dict) and "annotations" in document:
        return _read_coco(path, document, report)
    if isinstance(document, dict) and "images" in document:
        images = _field(document, "images", str(path), list)
        # COCO's list of test images has no annotations.
        if all(isinstance(image, dict) and "file_name" in image for image in images):
            return _read_coco(path, document | {"annotations": []}, report)
        return [_karpathy_photo(image, f"{path}, images[{i}]") for i, image in enumerate(images)]
    if isinstance(document, dict) and all(map(is_photo_name, document)):
        pairs = json.loads(text, object_pairs_hook=tuple)  # a photo may be a key more than once
        records = {
            f"entry {number}": {"image": name, "caption": texts}
            for number, (name, texts) in enumerate(pairs, 1)
        }
        return _read_records(path, records, Columns(), report)
    raise UserError(
        f'{path}: neither COCO annotations (an object with "annotations"), Karpathy\'s JSON '
        '(an object with "images") nor a list of records; name a file of one record a line *.jsonl'
    )


def read_json_lines(path: Path, text: str, columns: Columns, report: Report) -> list[Photo]:
    records = {
        f"line {number}": parse_json(line, path, number)
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip()
    }
    return _read_records(path, records, columns, report)


def _read_records(
    path: Path, records: Mapping[str, Any], columns: Columns, report: Report
) -> list[Photo]:
    for place, record in records.items():
        if not isinstance(record, dict):
            raise UserError(f"{path}, {place}: expected an object, found {record!r:.40}")
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    if len(keys) > MAX_COLUMNS:
        raise UserError(f"{path}: its records have {len(keys):,} keys; the limit is {MAX_COLUMNS}")
    rows = {
        place: [_cell(record[key]) if key in record else None for key in keys]
        for place, record in records.items()
    }
    return read_rows(path, keys, rows, columns, report) if keys else []


def _cell(value: Any) -> Cell:
    """Text or a list of texts. Any other value is as good as missing."""
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | tuple | list | bool) for item in items):
        return None
    texts = [_text(item).strip() for item in items]
    return tuple(texts) if isinstance(value, list) else texts[0]


def _text(value: Any) -> str:
    """An exported table has null or NaN for an empty cell."""
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)


def _read_coco(path: Path, document: dict[str, Any], report: Report) -> list[Photo]:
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
    report(path, 'captions of a photo that "images" does not list', orphans)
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


def _caption(entry: Any, key: str, place: str) -> str:
    """It may be null, but a missing key means another kind of file."""
    caption = _optional(entry, key, place, str, int, float)
    if key not in entry:
        raise UserError(f'{place}: "{key}" is missing')
    return caption_text(_text(caption), place)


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
        names = {int: "a whole number", float: "a decimal", str: "text", list: "a list"}
        expected = " or ".join(names[kind] for kind in kinds)
        raise UserError(f'{place}: "{key}" must be {expected}, not {value!r:.40}')
    return value
