"""Check the splits that a caption file gives, and draw those that it lacks."""

import hashlib
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from rlcap.data.splits import HELD_OUT, SPLITS
from rlcap.errors import UserError
from rlcap.ingest.captions.entries import Photo
from rlcap.ingest.captions.folders import ANNOTATIONS, caption_files
from rlcap.settings.data import Columns, Holdout

KARPATHY = re.compile(r"dataset_(flickr8k|flickr30k|coco)\.json(\.gz)?")  # as he names them
FEWEST_DRAWN = 2  # CIDEr, which chooses the checkpoints, is always 0 for a single photo

Links = Iterable[tuple[str, str]]  # pairs of files
Copies = Sequence[Mapping[str, str | None]]  # each photo's files, with a split unless left out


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


def split_together(
    given: Mapping[str, str | None],
    same: Links,
    alike: Links,
    holdout: Holdout,
    published: Sequence[str],
) -> dict[str, str]:
    """The split of each file that is kept. Linked files draw one lot.

    Of the `same` files in several given splits, those in the one that is scored last are kept.
    Files that only look `alike` stay where the user put them: that is no proof of a mistake.
    """
    same, left_out = list(same), set()
    for files in groups(given, same):
        held = next((s for s in reversed(HELD_OUT) if any(given[f] == s for f in files)), None)
        left_out |= {file for file in files if held and given[file] not in (held, *published)}
    splits: dict[str, str] = {}
    drawing = {}  # by the name whose lot they share
    for group in groups(given, [*same, *alike]):
        files = [file for file in group if file not in left_out]
        if any(given[file] in HELD_OUT for file in files):
            # One with no split of its own is left out, rather than trained on.
            splits |= {file: split for file in files if (split := given[file])}
        elif any(given[file] == "restval" for file in files):
            splits |= {file: given[file] or "train" for file in files}
        else:
            drawing[files[0]] = files
    drawn = complete_splits({**splits, **dict.fromkeys(drawing)}, holdout, fixed=splits)
    return splits | {file: drawn[first] for first, files in drawing.items() for file in files}


def groups(files: Iterable[str], links: Links) -> list[list[str]]:
    """The files that are linked, directly or through others. Each group's shortest name leads."""
    joined = {file: [file] for file in files}
    for one, other in links:
        smaller, larger = sorted((joined[one], joined[other]), key=len)
        if smaller is not larger:
            larger += smaller
            joined |= dict.fromkeys(smaller, larger)
    whole = (group for file, group in joined.items() if file == group[0])
    return [sorted(group, key=lambda file: (len(file), file)) for group in whole]


def complete_splits(
    given: Mapping[str, str | None], holdout: Holdout, fixed: Container[str] = ()
) -> dict[str, str]:
    """Each file's split. A file without one trains, and a lacking split is drawn from training.

    A file's lot follows from the seed and its own name, so other photos never move it. Only where
    the shares come to fewer than `FEWEST_DRAWN` photos do the next lots make up the number.
    """
    splits = {file: split or "train" for file, split in given.items()}
    free = (file for file, split in splits.items() if split == "train" and file not in fixed)
    lots = {file: _lot(file, holdout.seed) for file in free}
    # The two splits take opposite ends, so that the share of one leaves the other alone.
    for split, share, end in (("val", holdout.val, 0), ("test", holdout.test, 1)):
        if split not in given.values():
            nearest = sorted((abs(lot - end), file) for file, lot in lots.items())
            count = max(FEWEST_DRAWN, sum(distance < share for distance, _ in nearest))
            for _, file in nearest[: min(count, len(nearest) - 1)]:
                splits[file] = split
                del lots[file]
    return splits


def leaking(copies: Copies) -> Iterator[dict[str, str]]:
    """Each held-out file that has a copy in an earlier split, then that copy, with their splits."""
    for group in copies:
        kept = {file: split for file, split in group.items() if split}
        first = min(kept, key=lambda file: SPLITS.index(kept[file]), default="")
        for file, split in kept.items():
            if split in HELD_OUT and split != kept[first]:
                yield {file: split, first: kept[first]}


def _lot(file: str, seed: int) -> float:
    """Even between 0 and 1."""
    key = f"{seed}/{unicodedata.normalize('NFC', file)}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.sha256(key).digest()[:6]) / 2**48
