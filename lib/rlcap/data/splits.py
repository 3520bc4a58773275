"""Check the splits that a caption file gives, and draw those that it lacks."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import get_args

from rlcap.config import NONE, Columns, Holdout, Split
from rlcap.data.captions.entries import Photo
from rlcap.data.captions.folders import ANNOTATIONS, caption_files
from rlcap.data.layouts import HELD_OUT
from rlcap.data.problems import first_few
from rlcap.errors import UserError

SPLITS = get_args(Split)
KARPATHY = re.compile(r"dataset_(flickr8k|flickr30k|coco)\.json(\.gz)?")  # as he names them
FEWEST_DRAWN = 2  # CIDEr, which chooses the checkpoints, is always 0 for a single photo


def check_splits(photos: Sequence[Photo], source: Path) -> None:
    """The reader has refused a repeated id; one file under two ids would leak just as well."""
    splits: dict[str, str] = {}
    for photo in photos:
        if photo.split is None:
            continue
        if photo.split not in SPLITS:
            raise UserError(
                f'{source}: photo {photo.id} has the split "{photo.split}"; the splits are '
                f"{', '.join(SPLITS)}. To disregard the file's, give --split-column none, "
                "or data.columns.split=none in a study"
            )
        if splits.setdefault(photo.file, photo.split) != photo.split:
            raise UserError(
                f"{source}: {photo.file} is in two splits, {splits[photo.file]} and {photo.split}"
            )


def published_splits(source: Path, columns: Columns) -> tuple[str, ...]:
    """Those of a custom dataset's held-out splits that others report their scores on."""
    if columns.split == NONE:
        return ()
    if source.is_dir():
        found = (ANNOTATIONS.fullmatch(path.name) for path in caption_files(source))
        return ("val",) if any(each and each["split"] == "val" for each in found) else ()
    return HELD_OUT if KARPATHY.fullmatch(source.name) else ()


def check_whole(
    listed: Mapping[str, str | None], usable: Collection[str], splits: Sequence[str], source: Path
) -> None:
    """A score on a part of a published split would pass for one on the whole. Photos go by id."""
    for split in splits:
        photos = [photo for photo, own in listed.items() if own == split]
        if lacking := [photo for photo in photos if photo not in usable]:
            raise UserError(
                f"{source}: {len(lacking):,} of the {len(photos):,} photos of the {split} split "
                f"lack a readable file or a caption ({first_few(lacking)}); a published split is "
                "scored whole or not at all, so restore them"
            )


def complete_splits(given: Mapping[str, str | None], holdout: Holdout) -> dict[str, str]:
    """Each file's split. A file without one trains, and a lacking split is drawn from training.

    A file's lot follows from the seed and its own name, so other photos never move it. Only where
    the shares come to fewer than `FEWEST_DRAWN` photos do the next lots make up the number.
    """
    splits = {file: split or "train" for file, split in given.items()}
    lots = {file: _lot(file, holdout.seed) for file, split in splits.items() if split == "train"}
    # The two splits take opposite ends, so that the share of one leaves the other alone.
    for split, share, end in (("val", holdout.val, 0), ("test", holdout.test, 1)):
        if split not in given.values():
            nearest = sorted((abs(lot - end), file) for file, lot in lots.items())
            count = max(FEWEST_DRAWN, sum(distance < share for distance, _ in nearest))
            for _, file in nearest[: min(count, len(nearest) - 1)]:
                splits[file] = split
                del lots[file]
    return splits


def _lot(file: str, seed: int) -> float:
    """Even between 0 and 1."""
    key = f"{seed}/{unicodedata.normalize('NFC', file)}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.sha256(key).digest()[:6]) / 2**48
