"""Which column holds the photo, which the captions, and which the split: by their headings."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from rlcap.errors import UserError
from rlcap.settings.base import AUTO
from rlcap.settings.data import Columns

FILE = re.compile(r"(image|img|photo|picture|file)s?(file)?(name|path)?s?|path")
PHOTO_ID = re.compile(r"(image|img|photo|picture|file|coco)id")
CAPTION = re.compile(r"(?P<word>caption|text|sentence|description|raw)s?\d*")
# Even as a table's only other column.
NO_CAPTION = re.compile(
    r"(author|photographer|creator|owner|artist|annotator|user)(name)?|licen[sc]e|source|date"
)
# By role. A later pattern counts only if no heading fits an earlier one.
HEADINGS = {
    "image": (
        FILE,
        PHOTO_ID,
        re.compile(r"name|captioning|(image|img|photo)?url"),
        re.compile("id"),  # beside any of those, it numbers the captions
    ),
    "caption": (
        CAPTION,
        re.compile(r"report|txt|alttext|imagecaption|annotationscaptions|caption(text|str)"),
    ),
    "split": (re.compile("split"),),
}


def plain(heading: str) -> str:
    """Headings are compared without case, spaces and punctuation. "Caption #" is no caption."""
    return re.sub(r"[^\w#]|_", "", heading.casefold())


def role_of(heading: str) -> str | None:
    key = plain(heading)
    return next((r for r, kinds in HEADINGS.items() if any(k.fullmatch(key) for k in kinds)), None)


def names_a_column(wanted: Columns) -> bool:
    return wanted not in (Columns(), Columns(split=None))


@dataclass(frozen=True)
class Chosen:
    """Places in a row, from 0."""

    image: int
    captions: tuple[int, ...]
    split: int | None


class Headings:
    def __init__(self, path: Path, headings: Sequence[str]) -> None:
        self.path, self.headings = path, headings
        self.keys = [plain(heading) for heading in headings]
        self.all = range(len(headings))

    def choose(self, wanted: Columns, usual: Sequence[int] = ()) -> Chosen:
        """By the options, else by the headings, else the `usual` places of photo and caption."""
        options = {"image": wanted.image, "caption": wanted.caption, "split": wanted.split}
        found = {r: self.named(o, r) for r, o in options.items() if o not in (AUTO, None)}
        taken = {column for columns in found.values() for column in columns}
        found |= {r: self.headed(r, taken) for r, option in options.items() if option == AUTO}
        if wanted.caption == AUTO and not self._are_numbered(found["caption"]):
            self.one(found["caption"], "caption")
        spare = [c for c in usual if c not in taken and role_of(self.headings[c]) is None]
        spare = [column for column in spare if not NO_CAPTION.fullmatch(self.keys[column])]
        for role in ("image", "caption"):
            found[role] = found[role] or [spare.pop(0) for _ in spare[:1]]
        captions = found["caption"] or [self.one([], "caption")]
        image = self.one(found["image"], "image")
        if image in captions:
            self.refuse(
                f"{self.label(image)} cannot hold both the photo and the caption", "caption"
            )
        split = self.one(found["split"], "split") if found.get("split") else None
        return Chosen(image, tuple(captions), split)

    def headed(self, role: str, taken: Collection[int] = ()) -> list[int]:
        free = [column for column in self.all if column not in taken]
        for pattern in HEADINGS[role]:
            if found := [column for column in free if pattern.fullmatch(self.keys[column])]:
                # Karpathy's filepath is the folder alone.
                is_karpathys = {self.keys[column] for column in found} == {"filepath", "filename"}
                return [self.keys.index("filename")] if is_karpathys else found
        if role == "caption" and {"comment", "commentnumber"} <= set(self.keys):
            return [self.keys.index("comment")]  # Flickr30k; elsewhere, a comment is no caption
        return []

    def _are_numbered(self, columns: Sequence[int]) -> bool:
        """Such as caption_1 and caption_2, which are all captions."""
        keys = [self.keys[column] for column in columns]
        words = {found["word"] if (found := CAPTION.fullmatch(key)) else key for key in keys}
        return len(words) <= 1 and len(set(keys)) == len(keys)

    def named(self, option: int | str | None, role: str) -> list[int]:
        if self.headings.count(str(option)) == 1:
            return [self.headings.index(str(option))]
        found = []
        for name in str(option).split(","):
            columns = [c for c in self.all if self.keys[c] and self.keys[c] == plain(name)]
            columns = columns or [c for c in self.all if str(c + 1) == name.strip()]
            if not columns:
                self.refuse(f"there is no column {name} among {self.labels(self.all)}", role)
            found.append(self.one(columns, role))
        return list(dict.fromkeys(found))

    def one(self, columns: Sequence[int], role: str) -> int:
        if len(columns) != 1:
            among = self.labels(columns or self.all)
            if not any(self.headings):
                among += ", as there is no header row such as `image,caption`"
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
