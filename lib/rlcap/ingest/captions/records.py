"""Lists of records that a dataset or a toolkit defines: LLaVA, TextCaps, BLIP and R2Gen."""

import re
from dataclasses import replace
from typing import Any

from rlcap.errors import UserError
from rlcap.ingest.captions.columns import CAPTION, Headings, plain
from rlcap.ingest.captions.entries import Entry, Photo, gather_photos
from rlcap.ingest.captions.file import CaptionFile
from rlcap.ingest.captions.table import Table
from rlcap.ingest.captions.values import as_captions, as_names, optional, required
from rlcap.problems import Report
from rlcap.settings.base import AUTO

DIALOGUES = ("conversations", "messages")
ANSWERING = ("gpt", "assistant", "model")
_PLACEHOLDER = re.compile(r"</?image>")
_SHOWS = re.compile(r"<image>|<img>|'type': 'image")
_INLINE_PHOTO = re.compile(r"<img>([^<]++)</img>")  # Qwen-VL's


def has_keys(file: CaptionFile, *keys: str) -> bool:
    return not file.is_text and set(keys) <= set(file.headings)


def read_columns(file: CaptionFile, report: Report) -> list[Photo]:
    return file.table.read(file.columns, report)


def is_textcaps(file: CaptionFile) -> bool:
    own = ("caption_str", "reference_strs", "flickr_300k_url")  # its test file has no captions
    return any(has_keys(file, "image_id", key) for key in own)


def read_textcaps(file: CaptionFile, report: Report) -> list[Photo]:
    """Each of a photo's records has one caption, and repeats them all as `reference_strs`."""
    entries, whole = [], set()
    for place, record in file.table.rows.items():
        where = f"{file.path}, {place}"
        name = str(required(record, "image_id", where, int, str))
        every = optional(record, "reference_strs", where, list)
        texts = every or [optional(record, "caption_str", where, str) or ""]
        if not all(isinstance(text, str) for text in texts):
            raise UserError(f'{where}: "reference_strs" must be a list of texts')
        if name not in whole:
            entries.append(Entry(place, name, texts, optional(record, "set_name", where, str)))
        whole |= {name} if every else set()
    return gather_photos(file.path, entries)


def is_llava(file: CaptionFile) -> bool:
    first = next(iter((file.records or {}).values()), {})
    has_captions = file.columns.caption != AUTO or first.get("caption") or first.get("captions")
    return not has_captions and any(has_keys(file, key) for key in DIALOGUES)


def read_llava(file: CaptionFile, report: Report) -> list[Photo]:
    """The caption is the first answer once the photo is shown. Later ones are about details."""
    records, later, several = {}, [], []
    for place, record in file.table.rows.items():
        where = f"{file.path}, {place}"
        turns = [t for key in DIALOGUES for t in optional(record, key, where, list) or ()]
        said = [_turn(turn, where) for turn in turns]
        shown = next((n for n, turn in enumerate(turns) if _SHOWS.search(str(turn))), 0)
        answers = [text for speaker, text, _ in said[shown:] if speaker in ANSWERING]
        own = {key: value for key, value in record.items() if not CAPTION.fullmatch(plain(key))}
        if inline := [photo for _, _, photos in said for photo in photos]:
            own = own if {"image", "images"} & own.keys() else own | {"image": inline}
        if any(len(as_names(own.get(key))) > 1 for key in ("image", "images")):
            several.append(place)
            continue
        later += [place] * len(answers[1:])
        records[place] = own | ({"caption": answers[0]} if answers else {})
    report(file.path, "answers after a conversation's first", later)
    report(file.path, "conversations about several photos", several)
    table = Table.of(file.path, records)
    if "caption" not in table.headings:
        return []
    wanted = replace(file.columns, caption="caption")
    return table.photos(Headings(file.path, table.headings).choose(wanted), report)


def _turn(turn: Any, where: str) -> tuple[str, str, list[str]]:
    """Who speaks, the text, and the photos that are named in it."""
    speaker = optional(turn, "from", where, str) or required(turn, "role", where, str)
    content = optional(turn, "value" if "value" in turn else "content", where, str, list)
    parts = content if isinstance(content, list) else [content]
    text = " ".join(text for part in as_captions(parts) for text in part or () if text)
    named = [part.get("image") for part in parts if isinstance(part, dict)]
    photos = [*as_names(named), *_INLINE_PHOTO.findall(text)]
    return speaker.lower(), _PLACEHOLDER.sub("", text).strip(), photos
