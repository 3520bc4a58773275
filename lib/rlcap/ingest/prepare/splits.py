"""Check the splits that a caption file gives, and draw those that it lacks."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from rlcap.data.splits import HELD_OUT, SPLITS
from rlcap.errors import UserError
from rlcap.ingest.captions.entries import Photo
from rlcap.ingest.captions.folders import ANNOTATIONS, caption_files
from rlcap.settings.data import Columns, Holdout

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
    if columns.split is None:
        return ()
    if source.is_dir():
        found = (ANNOTATIONS.fullmatch(path.name) for path in caption_files(source))
        return ("val",) if any(each and each["split"] == "val" for each in found) else ()
    return HELD_OUT if KARPATHY.fullmatch(source.name) else ()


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
