"""The splits of a dataset, and those that are scored whole or not at all."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from rlcap.errors import UserError
from rlcap.problems import first_few

SPLITS = ("train", "restval", "val", "test")
HELD_OUT = ("val", "test")


def leaks_note(leaks: Mapping[str, int]) -> list[str]:
    """For the readers of any score. `leaks` is a count for each held-out split."""
    counts = " and ".join(f"{n:,} {split} photo{'s' * (n > 1)}" for split, n in leaks.items())
    cause = f"an earlier split holds a copy of {counts}"
    return [f"The dataset's own splits leak, which raises the scores: {cause}."] * bool(leaks)


def whole_splits(stored: Mapping[str, Any]) -> Sequence[str]:
    """The published splits of a prepared file. The key is optional."""
    return stored.get("whole_splits", () if stored["name"] == "custom" else HELD_OUT)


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
