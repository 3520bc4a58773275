"""A table, apart from any file format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rlcap.report.bootstrap import Estimate

Cell = str | float | Estimate | None
Row = dict[str, Cell]  # by a column's key
Signature = dict[str, str]


@dataclass(frozen=True)
class Column:
    key: str
    title: str  # empty for a column that only the CSV has
    format: str = ""  # of a number; empty for text


class Shown(NamedTuple):
    text: str
    interval: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[tuple[Row, Signature]]
    theirs: Sequence[Row] = ()  # the paper's rows, which follow ours
    notes: Sequence[str] = field(default_factory=list)

    @property
    def visible(self) -> list[Column]:
        return [column for column in self.columns if column.title]

    @property
    def signature(self) -> str:
        return sign(signature for _, signature in self.rows)

    def shown(self) -> list[list[list[Shown]]]:
        """The cells as people read them: our block of rows, then the paper's if there is one."""
        blocks = [[row for row, _ in self.rows], self.theirs]
        return [
            [[show(row.get(column.key), column.format) for column in self.visible] for row in block]
            for block in blocks
            if block
        ]


def show(cell: Cell, spec: str) -> Shown:
    if cell is None:
        return Shown("–" if spec else "")
    if not isinstance(cell, Estimate):
        return Shown(format(cell, spec))
    spread = "" if cell.spread is None else f" ± {cell.spread:{spec.removeprefix('+')}}"
    return Shown(f"{cell.value:{spec}}{spread}", f"[{cell.low:{spec}}, {cell.high:{spec}}]")


def merge(signatures: Iterable[Signature]) -> Signature:
    """Each field with all the values that it takes."""
    values: dict[str, dict[str, None]] = {}
    for signature in signatures:
        for key, value in signature.items():
            values.setdefault(key, {}).update(dict.fromkeys(value.split(" / ")))
    return {key: " / ".join(found) for key, found in values.items()}


def sign(signatures: Iterable[Signature]) -> str:
    return "; ".join(f"{key}: {value}" for key, value in merge(signatures).items())
