"""Caption files that are tables: comma, semicolon, tab or pipe, with a header or without."""

import ast
import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

from rlcap.errors import UserError
from rlcap.ingest.captions.cells import is_quoted, split_rows, unquote
from rlcap.ingest.captions.columns import Chosen, plain, role_of
from rlcap.ingest.captions.entries import MAX_CHARACTERS, Photo, is_photo_name
from rlcap.ingest.captions.limits import check_table
from rlcap.ingest.captions.table import Table
from rlcap.ingest.captions.values import MISSING
from rlcap.problems import Report
from rlcap.settings.base import AUTO
from rlcap.settings.data import Columns

DELIMITERS = "\t|;,"
HEAD_ROWS, HEAD_CHARACTERS = 50, 200_000  # where the header and the delimiter are looked for

_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
# NumPy writes no commas between the items.
_LIST = re.compile(rf"\[\s*(?:(?:{_STRING}|nan|NaN|None|null)[\s,]*+)*+\]")
_FILE_NAME = re.compile(r"\S\.[a-zA-Z]{3,4}$")


@dataclass(frozen=True)
class _Shape:
    delimiter: str
    headings: list[str]  # empty text for each column, if there is no header
    first_line: int  # of the rows of captions
    evidence: tuple[int, ...]  # that this is the file's delimiter; the greater wins
    padded: bool = False  # the header ends in empty cells


@dataclass
class Delimited(Table):
    shape: _Shape
    too_wide: dict[str, list[str]] = field(default_factory=dict)  # those rows' cells, as written

    def cell(self, row: Any, column: int) -> Any:
        return row[column] if column < len(row) else MISSING

    def photos(self, chosen: Chosen, report: Report) -> list[Photo]:
        delimiter, width, unclear, beyond = self.shape.delimiter, len(self.headings), [], []
        for place, written in self.too_wide.items():
            # In the last column, a delimiter that no quotes protect is the caption's own. But a tab
            # is not, nor one that opens a column without a heading, unless a space follows it.
            opens_a_column = self.shape.padded and not written[width].startswith(" ")
            quoted = any(is_quoted(written[column]) for column in chosen.captions)
            if delimiter == "\t" or opens_a_column or quoted:
                beyond += [place for cell in written[width:] if unquote(cell)]
            elif chosen.captions == (width - 1,):
                whole = delimiter.join(written[width - 1 :])
                self.rows[place][-1] = whole.strip().rstrip(delimiter)
            else:
                unclear.append(place)
                del self.rows[place]
        report(self.path, "cells beyond the last column", beyond)
        report(self.path, "rows with more cells than the table has columns", unclear)
        return super().photos(chosen, report)


def find_headings(text: str, columns: Columns) -> list[str]:
    """From the start of the text alone. Empty if it is no table."""
    shape = _best_shape(text, columns)
    return shape.headings if shape else []


def parse_table(path: Path, text: str, columns: Columns) -> Table:
    shape = _best_shape(text, columns)
    if shape is None:
        raise UserError(
            f"{path}, line 1: not a caption file; expected JSON, or a photo's name and its caption "
            "on each line, with a comma, semicolon, tab or pipe between them. If a space is "
            "between them, give --format descriptions, or data.format=descriptions in a study"
        )
    headings, width = shape.headings, len(shape.headings)
    check_table(path, 0, width)
    table = Delimited(path, headings, {}, shape)
    for line, written in split_rows(text, shape.delimiter):
        cells = [unquote(cell) for cell in written]
        is_title = line < shape.first_line and not any(map(is_photo_name, cells))
        if is_title or not any(cells) or cells[:width] == headings:  # as where two files are joined
            continue
        check_table(path, len(table.rows) + 1, width)
        table.rows[f"line {line}"] = list(map(_listed, cells[:width]))
        if any(cells[width:]):
            table.too_wide[f"line {line}"] = written
    return table


def _best_shape(text: str, columns: Columns) -> _Shape | None:
    shapes = [_shape(text[:HEAD_CHARACTERS], delimiter, columns) for delimiter in DELIMITERS]
    return max(filter(None, shapes), key=lambda found: found.evidence, default=None)


def _shape(head: str, delimiter: str, columns: Columns) -> _Shape | None:
    """How the file would be laid out if this were its delimiter."""
    every = ((line, list(map(unquote, cells))) for line, cells in split_rows(head, delimiter))
    filled = dict(islice((row for row in every if sum(map(bool, row[1])) > 1), HEAD_ROWS))
    rows = {line: _trimmed(cells) for line, cells in filled.items()}
    if not rows:
        return None
    naming = [line for line, cells in rows.items() if any(map(is_photo_name, cells))]
    # Cut at a comma, `A dog, wet;a.jpg` also seems to name a photo.
    clean = sum(_names_a_photo_cleanly(rows[line]) for line in naming)
    above = [line for line in rows if not naming or line < naming[0]]
    known = {line: _known_headings(rows[line], columns) for line in above}
    body = [cells for line, cells in rows.items() if line in naming or not naming]
    width = mode(map(len, body))
    if not naming:  # among the captions, a lone "Text." is no heading
        first = next(line for line, cells in rows.items() if len(cells) >= width)
        known = {line: count * (count > 1 or line <= first) for line, count in known.items()}
    best = max(known.values(), default=0)
    evidence = (best, clean, len(naming), len(rows))

    # A title stands above the header. Where no photo is named, `above` also holds the captions.
    order = above[::-1] if naming else above
    header = next((line for line in order if known[line] == best), None)
    if header is not None and (best or (naming and _may_head(rows[header], width))):
        return _Shape(delimiter, rows[header], header + 1, evidence, not filled[header][-1])
    return _Shape(delimiter, [""] * width, min(rows), evidence)


def _may_head(cells: list[str], width: int) -> bool:
    """Unlike a title, or a first row whose photo has a mistyped extension."""
    return len(cells) >= width and not any(map(_FILE_NAME.search, cells))


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(place for place, cell in enumerate(cells, 1) if cell)]


def _names_a_photo_cleanly(cells: list[str]) -> bool:
    return any(is_photo_name(cell) and not set(cell) & set(DELIMITERS) for cell in cells)


def _known_headings(cells: list[str], columns: Columns) -> int:
    """How many of the photo's and the caption's headings this row has."""
    keys = {plain(cell) for cell in cells if len(cell) < 100}

    def has(option: int | str, role: str) -> bool:
        given = set() if option == AUTO else set(map(plain, str(option).split(",")))
        return any(role_of(key) == role or (key in given and not key.isdecimal()) for key in keys)

    return has(columns.image, "image") + has(columns.caption, "caption")


def _listed(cell: str) -> str | list[str]:
    """pandas and Hugging Face write all of a photo's captions into one cell, as a list."""
    if not (cell.startswith("[") and len(cell) < 10 * MAX_CHARACTERS and _LIST.fullmatch(cell)):
        return cell
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            return [parse(item) for item in re.findall(_STRING, cell)]
    return cell
