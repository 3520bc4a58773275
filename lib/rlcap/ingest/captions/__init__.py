"""Read a caption file of any form. `docs/inputs.md` lists them."""

from dataclasses import replace
from pathlib import Path

from rlcap.errors import UserError
from rlcap.files import read_text
from rlcap.ingest.captions.columns import names_a_column, refuse_columns
from rlcap.ingest.captions.documents import read_document, read_json_lines
from rlcap.ingest.captions.entries import MAX_BYTES, Photo, split_name
from rlcap.ingest.captions.folders import (
    METADATA,
    caption_files,
    implied_split,
    is_sidecar,
    read_sidecars,
)
from rlcap.ingest.captions.tables import read_table
from rlcap.ingest.captions.tokens import is_name_list, is_token_file, read_names, read_tokens
from rlcap.problems import Report, report_left_out
from rlcap.settings.data import Columns

WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def read_captions(
    source: Path, columns: Columns | None = None, report: Report = report_left_out
) -> list[Photo]:
    """The photos of a caption file or a folder, in its order, with their captions as written."""
    photos = list_photos(source, columns, report)
    if not any(photo.captions for photo in photos):
        raise UserError(f"{source}: holds no captions")
    return photos


def list_photos(
    source: Path, columns: Columns | None = None, report: Report = report_left_out
) -> list[Photo]:
    """The same for a file that need hold no caption, such as COCO's list of test images."""
    columns = columns or Columns()
    photos = (_read_folder if source.is_dir() else _read_file)(source, columns, report)
    seen: dict[str, Photo] = {}
    for photo in photos:
        split = None if columns.split is None else split_name(photo.split)
        if first := seen.get(str(photo.id)):
            fault = f"in two splits, {first.split} and {split}"
            fault = "listed twice" if first.split == split else fault
            raise UserError(f"{source}: photo {photo.id} is {fault}")
        seen[str(photo.id)] = replace(photo, split=split)
    return list(seen.values())


def _read_file(path: Path, columns: Columns, report: Report) -> list[Photo]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in WORKBOOKS:
        raise UserError(f'{path}: a workbook; save its sheet as "CSV UTF-8"')
    text = read_text(path, MAX_BYTES)
    if suffix == ".json":
        return read_document(path, text, columns, report)
    if suffix in (".jsonl", ".ndjson"):
        return read_json_lines(path, text, columns, report)
    if not text.strip():
        return []
    if is_name_list(text):
        return read_names(path, text)
    if is_token_file(text) and not names_a_column(columns):
        return read_tokens(path, text, report)
    return read_table(path, text, columns, report)


def _read_folder(folder: Path, columns: Columns, report: Report) -> list[Photo]:
    files, photos = caption_files(folder), []
    if is_sidecar(files[0]):
        refuse_columns(folder, columns, "a .txt file beside each photo")
        return read_sidecars(folder, files)
    for path in files:
        relative = path.relative_to(folder)
        for photo in _read_file(path, columns, report):
            if METADATA.fullmatch(path.name):  # its names start from its own folder
                name = (relative.parent / photo.file).as_posix()
                photo = replace(photo, id=name, file=name)
            photos.append(replace(photo, split=photo.split or implied_split(relative)))
    return photos
