"""Flickr's text files: lists of names, and token files of `photo.jpg#0`, a tab and a caption."""

import re
from pathlib import Path

from rlcap.ingest.captions.cells import unquote
from rlcap.ingest.captions.entries import Entry, Photo, filled_lines, gather_photos, is_photo_name
from rlcap.problems import Report

# The first "#0" ends the name, since captions hold "#" too. A third column is no part of a caption.
TOKEN_LINE = re.compile(r"(?P<file>[^\t]+?\.\w++)#\d++(?:\s++(?P<caption>[^\t]*))?")
HEAD_LINES, HEAD_CHARACTERS = 20, 100_000


def is_name_list(text: str) -> bool:
    return not re.search("[\t|;,#]", text) and all(map(is_photo_name, filled_lines(text)))


def read_names(path: Path, text: str) -> list[Photo]:
    return gather_photos(path, (Entry(name, name, []) for name in filled_lines(text)))


def is_token_file(text: str) -> bool:
    """By most of the first lines that name a photo, as a table's caption may look so by chance."""
    lines = filled_lines(text[:HEAD_CHARACTERS])
    votes = [
        found is not None
        for line in lines[:HEAD_LINES]
        if (found := TOKEN_LINE.fullmatch(line))
        or any(is_photo_name(unquote(cell)) for cell in re.split("[\t|;,]", line))
    ]
    return any(votes) and 2 * sum(votes) >= len(votes)


def read_tokens(path: Path, text: str, report: Report) -> list[Photo]:
    entries, unread = [], []
    # Not splitlines(), which would also break a caption at a form feed or U+2028.
    for number, line in enumerate(text.split("\n"), 1):
        if match := TOKEN_LINE.fullmatch(line.strip()):
            caption = unquote(match["caption"] or "")  # as a spreadsheet saves one with a quote
            entries.append(Entry(f"line {number}", match["file"], [caption]))
        elif line.strip():
            unread.append(f"line {number}")
    report(path, "lines not of the form photo.jpg#0<tab>caption", unread)
    return gather_photos(path, entries)
