"""Input that cannot be used. It is counted and listed, and the rest goes on."""

from collections.abc import Callable, Sequence
from pathlib import Path

from rlcap.errors import warn

LISTED = 5  # how many of the things left out a message names

# Is told the file, what was left out of it, and a place for each such thing. There may be none.
Report = Callable[[Path, str, Sequence[object]], None]


def report_left_out(path: Path, what: str, places: Sequence[object]) -> None:
    if places:
        warn(f"{path}: {what}: {len(places):,} left out ({first_few(places)})")


def first_few(places: Sequence[object]) -> str:
    names = list(dict.fromkeys(map(str, places)))
    return ", ".join(names[:LISTED]) + (", ..." if len(names) > LISTED else "")
