"""Import the bottom-up region features that Anderson et al. published as TSV files.

A line is one photo: image_id, image_w, image_h, num_boxes, boxes, features. The last two are
base64 of float32, (num_boxes, 4) in pixels and (num_boxes, dim).
"""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from rlcap.data.features import Features
from rlcap.data.store import Row, stack_rows, write_store
from rlcap.encoders.base import round_row
from rlcap.encoders.skipping import Allowance
from rlcap.errors import UserError
from rlcap.files import value_digest
from rlcap.photos.images import PhotoFile
from rlcap.problems import report_left_out
from rlcap.settings.encoders import Encoder

COLUMNS = ("image_id", "image_w", "image_h", "num_boxes", "boxes", "features")


@dataclass(frozen=True)
class Line:
    path: Path
    number: int
    offset: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.number}"


def import_bottom_up(
    settings: Encoder, photos: Sequence[PhotoFile], output: Path, allowance: Allowance
) -> None:
    """Write the store of `photos`, in their order, holding one line in memory at a time."""
    source = Path(settings.source or "")
    lines, digest = _index(_find_files(source))
    found = {p.id: lines[key] for p in photos if (key := _key(p.id)) in lines}
    skipped = {p.id: "not in the bottom-up files" for p in photos if p.id not in found}
    report_left_out(source, "photos without a line", list(skipped))
    allowance.check(skipped)
    identity = {"kind": "bottom_up", "source_digest": digest}
    write_store(output, identity, _read(found), skipped)


def _find_files(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    # Anderson's training set comes in parts: NAME.tsv.0 and NAME.tsv.1.
    files = sorted(p for p in source.rglob("*") if re.fullmatch(r"[^.].*\.tsv(\.\d+)?", p.name))
    if not files:
        raise UserError(f"{source}: bottom_up's `source` must be a TSV file or a folder of them")
    return files


def _key(image_id: str) -> str:
    """Files name a photo by its number, where a dataset may give its file's name."""
    match = re.fullmatch(r"(?:COCO_[a-z]+\d{4}_0*)?(.+?)(?:\.jpg)?", image_id)
    return match[1] if match else image_id


def _index(files: Sequence[Path]) -> tuple[dict[str, Line], str]:
    """Where each photo's line is, and a digest of the files, in one pass over tens of gigabytes."""
    lines: dict[str, Line] = {}
    digests = []
    size = sum(path.stat().st_size for path in files)
    with tqdm(desc="indexing", total=size, unit="B", unit_scale=True) as progress:
        for path in files:
            digest, offset = hashlib.sha256(), 0
            with path.open("rb") as file:
                for number, text in enumerate(file, 1):
                    line = Line(path, number, offset)
                    if not text.isspace():
                        key = _key(_columns(text, line)[0].decode(errors="replace"))
                        if key in lines:
                            raise UserError(f"{line}: image {key} is also in {lines[key]}")
                        lines[key] = line
                    digest.update(text)
                    offset += len(text)
                    progress.update(len(text))
            digests.append(digest.hexdigest())
    return lines, value_digest(sorted(digests))


def _read(lines: dict[str, Line]) -> Iterator[tuple[list[str], Features]]:
    dim = None
    for photo, line in tqdm(lines.items(), "importing", unit="photo"):
        with line.path.open("rb") as file:
            file.seek(line.offset)
            row = _parse(file.readline(), line)
        dim = dim or len(row["pooled"])
        if len(row["pooled"]) != dim:
            raise UserError(f"{line}: {len(row['pooled'])} numbers a region, but others have {dim}")
        yield [photo], stack_rows([row])


def _columns(text: bytes, line: Line) -> list[bytes]:
    columns = text.rstrip(b"\r\n").split(b"\t")
    if len(columns) != len(COLUMNS):
        raise UserError(f"{line}: {len(columns)} columns, but expected {', '.join(COLUMNS)}")
    return columns


def _parse(text: bytes, line: Line) -> Row:
    _, *numbers, boxes_text, features_text = _columns(text, line)
    if not all(number.isdigit() and int(number) > 0 for number in numbers):
        raise UserError(f"{line}: image_w, image_h and num_boxes must be whole numbers above 0")
    width, height, count = map(int, numbers)
    boxes = _matrix(boxes_text, count, f"{line}: boxes")
    regions = _matrix(features_text, count, f"{line}: features")
    if boxes.shape[1] != 4:
        raise UserError(f"{line}: boxes has {boxes.numel()} numbers, but num_boxes is {count}")
    boxes = (boxes / torch.tensor([width, height, width, height])).clamp(0, 1)
    return round_row({"pooled": regions.mean(0), "regions": regions, "boxes": boxes}, str(line))


def _matrix(text: bytes, rows: int, where: str) -> Tensor:
    try:
        values = np.frombuffer(base64.b64decode(text, validate=True), "<f4").reshape(rows, -1)
    except ValueError:
        values = np.empty((0, 0), np.float32)
    if not values.size:
        raise UserError(f"{where} is not base64 of {rows} rows of float32; is the file cut short?")
    return torch.tensor(values)
