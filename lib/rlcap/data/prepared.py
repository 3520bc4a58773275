"""Read what the prepare stage wrote: photos, tokenized captions and vocabularies."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcap.data.layouts import HELD_OUT
from rlcap.data.vocabulary import Vocabulary
from rlcap.errors import UserError
from rlcap.files import read_versioned

FORMAT = 1
PHOTOS, CAPTIONS = "photos.json", "captions.json"


@dataclass(frozen=True)
class Example:
    """A photo's captions, as they were written and as tokens. There is at least one."""

    id: int | str
    captions: tuple[str, ...]
    tokens: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class PreparedCorpus:
    splits: tuple[str, ...]
    max_length: int  # tokens, EOS included
    vocabulary: Vocabulary


def dataset_folder(root: str | None, raw: Path) -> Path:
    """The folder that a dataset's file names are relative to."""
    return raw if root is None else Path(root).expanduser()


def read_photo_files(prepared: Path, raw: Path) -> list[tuple[str, Path, str]]:
    """Each photo's id as text, its path and its content digest. Opens `photos.json` alone."""
    stored = read_versioned(prepared / PHOTOS, FORMAT)
    folder = dataset_folder(stored["root"], raw)
    return [(str(each["id"]), folder / each["file"], each["digest"]) for each in stored["photos"]]


def read_required(prepared: Path) -> set[str]:
    """The ids of the photos that must not be left out. Opens `photos.json` alone."""
    stored = read_versioned(prepared / PHOTOS, FORMAT)
    splits = _whole_splits(stored)
    return {str(each["id"]) for each in stored["photos"] if each["split"] in splits}


def _whole_splits(stored: dict[str, Any]) -> Sequence[str]:
    """The published splits, which are scored whole or not at all. The key is optional."""
    return stored.get("whole_splits", () if stored["name"] == "custom" else HELD_OUT)


def corpus_file(prepared: Path, name: str) -> Path:
    """A file of its own, so that a change to one corpus retrains no run of another."""
    return prepared / "corpora" / f"{name}.json"


class Prepared:
    """The text of a prepared dataset. Opens `captions.json`, and a corpus's file when asked."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        stored = read_versioned(folder / CAPTIONS, FORMAT)
        self.name: str = stored["name"]
        self.whole_splits = _whole_splits(stored)
        self._examples = []
        for photo in stored["photos"]:
            # COCO has millions of tokens but few words: keep one string for each word.
            tokens = tuple(tuple(map(sys.intern, caption)) for caption in photo["tokens"])
            example = Example(photo["id"], tuple(photo["captions"]), tokens)
            self._examples.append((photo["split"], example))

    def examples(self, splits: Sequence[str]) -> list[Example]:
        """The photos of these splits, in the caption file's order."""
        return [example for split, example in self._examples if split in splits]

    def corpus(self, name: str) -> PreparedCorpus:
        path = corpus_file(self._folder, name)
        if not path.is_file():
            raise UserError(f"{path}: no corpus named {name} has been prepared")
        stored = read_versioned(path, FORMAT)
        vocabulary = Vocabulary(tuple(stored["vocabulary"]))
        return PreparedCorpus(tuple(stored["splits"]), stored["max_length"], vocabulary)
