"""Find the photo that a caption file means, however it spells the name."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

Parts = tuple[str, ...]

# Label Studio puts eight random digits before the name of a photo that is uploaded to it.
UPLOAD = re.compile(r"(?:.*/)?upload/\d+/[0-9a-f]{8}-(?P<name>[^/]+)")


def name_parts(name: str) -> Parts:
    """Windows writes backslashes and ignores case, and macOS may take accents apart."""
    folded = unicodedata.normalize("NFKC", name.replace("\\", "/")).casefold()
    return tuple(part.strip() for part in folded.split("/") if part not in ("", "."))


def caption_folder(source: Path, root: Path) -> str:
    """Where the captions lie, from the photos' folder. Empty if they lie outside it."""
    beside, top = (source if source.is_dir() else source.parent).resolve(), root.resolve()
    return beside.relative_to(top).as_posix() if beside.is_relative_to(top) else ""


class Files:
    """Photos, by their paths from one folder. No name leads to a file that is not listed."""

    def __init__(self, files: Iterable[str]) -> None:
        self._parts = {file: name_parts(file) for file in files}
        self._whole: dict[Parts, list[str]] = {}
        self._endings: dict[Parts, list[str]] = {}
        for file, parts in self._parts.items():
            for last in {parts[-1], PurePosixPath(parts[-1]).stem}:
                spelled = (*parts[:-1], last)
                self._whole.setdefault(spelled, []).append(file)
                for start in range(1, len(spelled)):
                    self._endings.setdefault(spelled[start:], []).append(file)

    @cached_property
    def _uploaded(self) -> dict[str, list[str]]:
        """By what is left of their names once Label Studio has stored them."""
        files: dict[str, list[str]] = {}
        for file, parts in self._parts.items():
            files.setdefault(re.sub(r"[^-\w.]", "", parts[-1].replace(" ", "_")), []).append(file)
        return files

    def match(self, names: Iterable[str], near: str = "") -> tuple[dict[str, str], list[str]]:
        """The file of each name that fits one, and the names that are ambiguous.

        `near` is the folder of the caption file, from which a name may also start.
        """
        fits = {name: self._fitting(name, near) for name in names}
        claims: dict[str, set[Parts]] = {}
        for name, files in fits.items():
            if len(files) == 1:
                claims.setdefault(files[0], set()).add(_origin(name))
        found = {}
        for name, files in fits.items():
            if len(files) == 1:
                # Names in two folders mean two photos, so only a name in the file's own gets it.
                own, real = _origin(name), self._parts[files[0]][:-1]
                if len(claims[files[0]]) == 1 or real in (own, (*name_parts(near), *own)):
                    found[name] = files[0]
        return found, [name for name, files in fits.items() if files and name not in found]

    def _fitting(self, name: str, near: str) -> list[str]:
        """A name may lack the extension and the first folders, or have more folders in front."""
        for exact in (f"{near}/{name}", name):
            if exact in self._parts:
                return [exact]
        parts = name_parts(name)
        if not parts:
            return []
        longer = (self._whole.get(parts[start:]) for start in range(1, len(parts)))
        found = (
            self._whole.get((*name_parts(near), *parts))
            or self._whole.get(parts)
            or self._endings.get(parts)
            or next(filter(None, longer), None)
        )
        if not found and (upload := UPLOAD.fullmatch(name)):
            original = "/".join(name_parts(upload["name"]))
            found = self._endings.get(parts[-1:]) or self._uploaded.get(original)
        return found or []


def _origin(name: str) -> Parts:
    """Names that differ in this mean different photos."""
    return name_parts(name) if UPLOAD.fullmatch(name) else name_parts(name)[:-1]
