"""Read what the prepare stage wrote: photos, tokenized captions and vocabularies."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rlcap.data.vocabulary import Vocabulary
from rlcap.errors import UserError
from rlcap.files import read_versioned

FORMAT = 1
PHOTOS, CAPTIONS, CORPORA = "photos.json", "captions.json", "corpora.json"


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


class Prepared:
    """The text of a prepared dataset. Opens `corpora.json`, and `captions.json` on first need."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        stored = read_versioned(folder / CORPORA, FORMAT)
        self.name: str = stored["name"]
        self._corpora = stored["corpora"]

    def examples(self, splits: Sequence[str]) -> list[Example]:
        """The photos of these splits, in the caption file's order."""
        return [example for split, example in self._examples if split in splits]

    def corpus(self, name: str) -> PreparedCorpus:
        if name not in self._corpora:
            known = ", ".join(self._corpora)
            raise UserError(f"{self._folder / CORPORA}: no corpus named {name}; it has {known}")
        stored = self._corpora[name]
        vocabulary = Vocabulary(tuple(stored["vocabulary"]))
        return PreparedCorpus(tuple(stored["splits"]), stored["max_length"], vocabulary)

    @cached_property
    def _examples(self) -> list[tuple[str, Example]]:
        examples = []
        for photo in read_versioned(self._folder / CAPTIONS, FORMAT)["photos"]:
            # COCO has millions of tokens but few words: keep one string for each word.
            tokens = tuple(tuple(map(sys.intern, caption)) for caption in photo["tokens"])
            example = Example(photo["id"], tuple(photo["captions"]), tokens)
            examples.append((photo["split"], example))
        return examples
