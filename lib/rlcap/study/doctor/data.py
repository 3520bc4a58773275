"""The download and prepare stages, or until a dataset is downloaded, one of its shape."""

import io
from collections.abc import Collection, Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import requests
from PIL import Image

from rlcap.data.length import has_long_captions
from rlcap.data.prepared import Example, Prepared, PreparedCorpus
from rlcap.data.splits import SPLITS
from rlcap.errors import UserError
from rlcap.evaluation.label import PUBLISHED_SIZES
from rlcap.files import file_digest
from rlcap.ingest.download.archives import TIMEOUT, kept_path, unpacked_folder
from rlcap.ingest.download.sources import fetch_dataset
from rlcap.ingest.prepare.outputs import prepare_dataset
from rlcap.photos.images import PhotoFile
from rlcap.photos.listing import read_photo_files, read_required
from rlcap.settings.data import Archive, Corpus, Data, Scenes
from rlcap.study.doctor.invented import invented_examples
from rlcap.text.vocabulary import Vocabulary

# The words of a vocabulary, and the size of a usual photo.
PUBLISHED = {
    "coco": (9487, (640, 480)),
    "coco_boxes": (5190, (640, 480)),
    "flickr8k": (2536, (500, 375)),
}


@dataclass(frozen=True)
class Survey:
    sizes: Mapping[str, int]  # the photos in each split
    corpora: Mapping[str, PreparedCorpus]
    examples: Sequence[Example]  # a sample from all over the dataset
    files: Sequence[PhotoFile]  # all of them
    required: Collection[str]  # the photos that must not be left out
    folder: Path | None = None  # stands for the study's `data`; None for an invented dataset
    is_long: bool = False

    @property
    def is_invented(self) -> bool:
        return self.folder is None

    def photos(self, *splits: str) -> int:
        return sum(self.sizes.get(split, 0) for split in splits or self.sizes)

    @property
    def captions_a_photo(self) -> float:
        return sum(len(example.captions) for example in self.examples) / len(self.examples)


def survey(data: Data, corpora: Mapping[str, Corpus], wanted: int, temporary: Path) -> Survey:
    """With `wanted` examples, or as many as there are."""
    if data.root is None and data.name == "demo":
        few = replace(data, scenes=Scenes(min(data.scenes.train, wanted), 1, 1, data.scenes.seed))
        sizes = {split: getattr(data.scenes, split) for split in ("train", "val", "test")}
        with redirect_stderr(io.StringIO()):  # the stages' counts would be of these few
            return replace(_prepare(few, corpora, wanted, temporary), sizes=sizes)
    is_download = data.root is None and data.name in PUBLISHED and data.archives
    if is_download and not unpacked_folder(data.archives).exists():
        return _invent(data.name, corpora, wanted, temporary)
    return _prepare(data, corpora, wanted, temporary)


def _prepare(data: Data, corpora: Mapping[str, Corpus], wanted: int, temporary: Path) -> Survey:
    raw, folder = temporary / "raw", temporary / "prepared"
    fetch_dataset(data, raw)
    prepare_dataset(raw, corpora, folder, data.tokenizer)
    text, files = Prepared(folder), read_photo_files(folder, raw)
    sizes = {split: size for split in SPLITS if (size := len(text.examples([split])))}
    spread = slice(0, None, max(1, len(files) // wanted))
    examples = text.examples(SPLITS)[spread][:wanted]
    built = {name: text.corpus(name) for name in corpora}
    photos = [PhotoFile(*row) for row in files]
    required = read_required(folder)
    return Survey(sizes, built, examples, photos, required, temporary, has_long_captions(text))


def _invent(name: str, corpora: Mapping[str, Corpus], wanted: int, temporary: Path) -> Survey:
    sizes, (words, shape) = PUBLISHED_SIZES[name], PUBLISHED[name]
    vocabulary = Vocabulary(tuple(f"w{rank}" for rank in range(words)))
    examples = invented_examples(vocabulary, wanted)
    longest = 1 + max(len(tokens) for example in examples for tokens in example.tokens)
    built = {}
    for key, corpus in corpora.items():
        length = corpus.max_length if isinstance(corpus.max_length, int) else longest
        splits = corpus.splits if "train" in sizes else ("restval",)  # as prepare has it
        built[key] = PreparedCorpus(splits, length, vocabulary)
    noise = np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8)
    Image.fromarray(noise).resize(shape).save(path := temporary / "photo.jpg")
    return Survey(sizes, built, examples, [PhotoFile("0", path, file_digest(path))], ())


def archive_size(archive: Archive) -> int:
    """In bytes. Of one that is still to be downloaded, only the headers are read."""
    if (path := kept_path(archive)).exists():
        return path.stat().st_size
    try:
        with requests.get(archive.url, stream=True, timeout=TIMEOUT) as response:
            response.raise_for_status()
    except requests.RequestException as error:
        cause = type(error).__name__ if error.response is None else error.response.status_code
        raise UserError(
            f"{archive.url}: cannot be downloaded ({cause}); check the network and data.archives, "
            "or set data.root to a folder that holds the dataset"
        ) from None
    return int(response.headers.get("Content-Length", 0))
