"""Which column holds the photo, which the captions, and which the split."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NoReturn

from rlcap.errors import UserError
from rlcap.ingest.captions.entries import (
    CAPTION_NUMBER,
    SPLIT_NAMES,
    Entry,
    Photo,
    gather_photos,
    is_photo_name,
)
from rlcap.problems import Report
from rlcap.settings.base import AUTO
from rlcap.settings.data import Columns

# Headings are compared without case, spaces and punctuation.
FILE_HEADING = re.compile(r"(image|img|photo|picture|file)s?(file)?(name|path)?|path")
ID_HEADING = re.compile(r"(image|img|photo|picture|file)?id")
CAPTION_HEADING = re.compile(r"(?P<word>caption|text|sentence|description|raw)s?\d*")
MAX_COLUMNS = 200
SAMPLED = 200  # rows that show what a column holds

Cell = str | tuple[str, ...] | None  # None where a row lacks the column
Rows = Mapping[str, Sequence[Cell]]  # by their place in the file


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())


@dataclass(frozen=True)
class Chosen:
    """Places in a row, from 0."""

    image: int
    captions: tuple[int, ...]
    split: int | None


def names_a_column(wanted: Columns) -> bool:
    return wanted not in (Columns(), Columns(split=None))


def refuse_columns(path: Path, wanted: Columns, form: str) -> None:
    if names_a_column(wanted):
        raise UserError(
            f"{path}: there are no columns to choose from in {form}; "
            "leave out the column flags, or set data.columns to auto in a study"
        )


def read_rows(
    path: Path, headings: Sequence[str], rows: Rows, wanted: Columns, report: Report
) -> list[Photo]:
    return photos_of(path, rows, choose_columns(path, headings, rows, wanted), report)


def photos_of(path: Path, rows: Rows, chosen: Chosen, report: Report) -> list[Photo]:
    entries, lacking = [], []
    for place, row in rows.items():
        name, split = row[chosen.image], None if chosen.split is None else row[chosen.split]
        cells = [cell for column in chosen.captions if (cell := row[column]) is not None]
        if not (name and isinstance(name, str) and cells) or isinstance(split, tuple):
            lacking.append(place)
            continue
        # Beside other captions, an empty cell only means that this photo has fewer.
        texts = [text for cell in cells if cell for text in _texts(cell)] or [""]
        bare = CAPTION_NUMBER.sub("", name) if is_photo_name(name) else name
        entries.append(Entry(place, bare, texts, split))
    report(path, "rows that lack a column", lacking)
    return gather_photos(path, entries)


def choose_columns(path: Path, headings: Sequence[str], rows: Rows, wanted: Columns) -> Chosen:
    """By the options, else by the headings, else by what the cells hold. Never by position."""
    table = _Table(path, headings, rows)
    captions = [] if wanted.caption == AUTO else table.named(wanted.caption, "caption")
    splits = [] if wanted.split in (AUTO, None) else table.named(wanted.split, "split")
    if wanted.image == AUTO:
        image = table.one(table.image_columns({*captions, *splits}), "image")
    else:
        image = table.one(table.named(wanted.image, "image"), "image")
    if wanted.split == AUTO:
        splits = table.split_columns({image, *captions})
    captions = captions or table.caption_columns({image, *splits, *table.split_columns(set())})
    if image in captions:
        table.refuse(f"{table.label(image)} cannot hold both the photo and the caption", "caption")
    return Chosen(image, tuple(captions), table.one(splits, "split") if splits else None)


class _Table:
    def __init__(self, path: Path, headings: Sequence[str], rows: Rows) -> None:
        self.path, self.headings, self.rows = path, headings, rows
        self.keys = [plain(heading) for heading in headings]
        self.all = range(len(headings))

    def image_columns(self, taken: set[int]) -> list[int]:
        free = [column for column in self.all if column not in taken]
        headed = [column for column in free if FILE_HEADING.fullmatch(self.keys[column])]
        filled = [column for column in free if self.mostly(column, is_photo_name)]
        ids = [column for column in free if ID_HEADING.fullmatch(self.keys[column])]
        # Beside image_id, a bare id numbers the captions.
        photo_ids = [column for column in ids if self.keys[column] != "id"]
        return [c for c in headed if c in filled] or filled or headed or photo_ids or ids

    def caption_columns(self, taken: set[int]) -> list[int]:
        free = [column for column in self.all if column not in taken]
        headed = {c: found for c in free if (found := CAPTION_HEADING.fullmatch(self.keys[c]))}
        words = {found["word"] for found in headed.values()}
        worded = [column for column in free if self.mostly(column, _has_letters)]
        prose = [column for column in worded if self.mostly(column, _has_words)]
        if prose and any(self.mostly(column, str.isdecimal) for column in headed):
            return [self.one(sorted({*headed, *prose}), "caption")]  # "Caption #" only counts them
        if len(words) == 1 and len({self.keys[column] for column in headed}) == len(headed):
            return list(headed)  # one, or caption_1, caption_2 and so on
        if not any(self.headings) and len(worded) > 1:
            among = f"{self.labels(worded)}, which the header row `image,caption` would join"
            self.refuse(f"cannot tell which column holds the caption, among {among}", "caption")
        return [self.one(list(headed) or prose or worded, "caption")]

    def split_columns(self, taken: set[int]) -> list[int]:
        free = [column for column in self.all if column not in taken]
        headed = [column for column in free if self.keys[column] == "split"]
        return headed or [column for column in free if self._holds_splits(column)]

    def _holds_splits(self, column: int) -> bool:
        is_caption = CAPTION_HEADING.fullmatch(self.keys[column])
        return not is_caption and self.mostly(column, lambda cell: cell.lower() in SPLIT_NAMES)

    def mostly(self, column: int, test: Callable[[str], bool]) -> bool:
        filled = (cell for row in self.rows.values() if (cell := row[column]))
        results = [test(_texts(cell)[0]) for cell in islice(filled, SAMPLED)]
        return 2 * sum(results) > len(results)

    def named(self, option: int | str, role: str) -> list[int]:
        names = [str(option)] if str(option) in self.headings else str(option).split(",")
        found = []
        for name in names:
            columns = [c for c in self.all if self.keys[c] and self.keys[c] == plain(name)]
            columns = columns or [c for c in self.all if str(c + 1) == name.strip()]
            if not columns:
                self.refuse(f"there is no column {name} among {self.labels(self.all)}", role)
            found.append(self.one(columns, role))
        return list(dict.fromkeys(found))

    def one(self, columns: Sequence[int], role: str) -> int:
        if len(columns) != 1:
            among = self.labels(columns or self.all)
            self.refuse(f"cannot tell which column holds the {role}, among {among}", role)
        return columns[0]

    def label(self, column: int) -> str:
        heading = self.headings[column]
        return f'{column + 1} "{heading:.40}"' if heading else f"{column + 1} (no heading)"

    def labels(self, columns: Sequence[int]) -> str:
        return ", ".join(map(self.label, columns))

    def refuse(self, cause: str, role: str) -> NoReturn:
        raise UserError(
            f"{self.path}: {cause}; give its heading or number as --{role}-column, "
            f"or as data.columns.{role} in a study"
        )


def _texts(cell: str | tuple[str, ...]) -> tuple[str, ...]:
    return (cell,) if isinstance(cell, str) else cell


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text)) and not is_photo_name(text)


def _has_words(text: str) -> bool:
    """Several, unlike an id or a label. Beyond ASCII, a script may need no spaces."""
    return " " in text or not text.isascii()
