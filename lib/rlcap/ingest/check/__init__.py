"""`rlcap check`: read a dataset as the pipeline would, and say what came of it."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import tqdm

from rlcap.data.splits import HELD_OUT, SPLITS, check_whole
from rlcap.errors import UserError
from rlcap.files import file_digest
from rlcap.ingest.captions import has_photos_inside, read_captions
from rlcap.ingest.check.copies import SIDE, copies_across_splits, sketch
from rlcap.ingest.check.wording import LEFT_OUT, advise, problem_line
from rlcap.ingest.prepare.dataset import LEAKS, Captioned, own_dataset
from rlcap.ingest.prepare.length import fitted_length
from rlcap.ingest.prepare.splits import published_splits
from rlcap.photos.finding import list_folder
from rlcap.photos.images import Bands, UnreadablePhoto, preview
from rlcap.settings.base import AnyTokenizer
from rlcap.settings.data import Columns, Corpus, Holdout
from rlcap.text.tokenizer import markers_in
from rlcap.text.vocabulary import Vocabulary

READERS = 4  # threads, each of which may hold a whole photo


@dataclass(frozen=True)
class Options:
    format: str
    columns: Columns
    tokenizer: AnyTokenizer
    corpus: Corpus
    bands: Bands


def check_dataset(source: Path, images: Path | None, options: Options) -> dict[str, Any]:
    """What would be used, what would be left out, and what would make the scores mislead."""
    if images is not None and not images.is_dir():
        raise UserError(f"--images: {images} is not a folder")
    if not has_photos_inside(source, options.columns):
        return _check(source, images, None, options)
    with TemporaryDirectory(prefix="rlcap-photos-") as name:
        return _check(source, Path(name), Path(name), options)


def _check(
    source: Path, images: Path | None, unpack_to: Path | None, options: Options
) -> dict[str, Any]:
    problems: list[dict[str, Any]] = []

    def report(path: Path, what: str, places: Sequence[object]) -> None:
        if places:
            file = str(source if path == unpack_to else path)
            listed = list(dict.fromkeys(map(str, places)))
            problems.append({"file": file, "what": what, "count": len(places), "places": listed})

    columns, corpus = options.columns, options.corpus
    taken, photos = read_captions(source, columns, report, options.format, unpack_to)
    files = list_folder(images or source) if (images or source).is_dir() else []
    root = images or (source if files else None)
    contents = {} if root is None else _contents(root, files)
    captioned, tokenizer = own_dataset(
        source, photos, columns, Holdout(), root, contents, options.tokenizer, report
    )
    # `prepare` builds it before any photo is opened.
    vocabulary = _vocabulary(captioned, corpus, fitted_length(corpus, captioned, source))
    copies = []
    if root is not None:
        splits = {photo.file: str(photo.split) for photo, _ in captioned}
        sketches, damaged = _look_at(root, list(splits), options.bands)
        report(root, "photos that cannot be read", [f"{f}: {why}" for f, why in damaged.items()])
        check_whole(splits, sketches, published_splits(source, columns), source)
        captioned = [pair for pair in captioned if pair[0].file in sketches]
        pairs = copies_across_splits(sketches, {file: splits[file] for file in sketches})
        copies = [{file: splits[file] for file in pair} for pair in pairs]
        kept = {contents[file]: file for file, split in splits.items() if split in HELD_OUT}
        for file in (f for each in problems if each["what"] == LEAKS for f in each["places"]):
            if same := kept.get(contents[file]):
                copies.append({same: splits[same], file: LEFT_OUT})
    if not captioned:
        lines = [f"{source}: nothing can be used", *map(problem_line, problems)]
        raise UserError("\n  ".join(lines))

    sizes = Counter(photo.split for photo, _ in captioned)
    first, text = captioned[0]
    found = {
        "format": taken,
        "images": len(captioned),
        "captions": sum(len(example.captions) for _, example in captioned),
        "splits": {split: sizes[split] for split in SPLITS if sizes[split]},
        "example": {"image": first.file, "caption": text.captions[0], "words": text.tokens[0]},
        "tokenizer": tokenizer,
        "photos_checked": root is not None,
        "vocabulary": vocabulary,
        "seen_in_training": _seen_in_training(captioned, corpus),
        "copies": copies,
        "problems": problems,
    }
    markers = markers_in(caption for _, example in captioned for caption in example.captions)
    return found | {"advice": advise(found, markers)}


def _contents(root: Path, files: Sequence[str]) -> dict[str, str]:
    """The same value for files of the same content. Only those of equal size need be read."""
    sizes = {file: (root / file).stat().st_size for file in files}
    counts = Counter(sizes.values())
    return {f: file_digest(root / f) if counts[size] > 1 else f for f, size in sizes.items()}


def _look_at(
    root: Path, files: Sequence[str], bands: Bands
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """A sketch of each photo that can be read, and the reason for each that cannot."""

    def look(file: str) -> np.ndarray | str:
        try:
            return sketch(preview(root / file, bands, 8 * SIDE))
        except UnreadablePhoto as error:
            return error.reason

    with ThreadPoolExecutor(READERS) as pool:
        looks = tqdm(pool.map(look, files), "checking", len(files), leave=False, disable=None)
        seen = dict(zip(files, looks, strict=True))
    damaged = {file: why for file, why in seen.items() if isinstance(why, str)}
    return {file: each for file, each in seen.items() if not isinstance(each, str)}, damaged


def _tokens_by_split(captioned: Captioned, corpus: Corpus) -> dict[str, list[tuple[str, ...]]]:
    captions: dict[str, list[tuple[str, ...]]] = {"train": [], "val": [], "test": []}
    for photo, example in captioned:
        captions["train" if photo.split in corpus.splits else str(photo.split)] += example.tokens
    return captions


def _vocabulary(captioned: Captioned, corpus: Corpus, max_length: int) -> dict[str, Any]:
    captions = _tokens_by_split(captioned, corpus)
    words = set(Vocabulary.build(captions["train"], corpus.min_count).words)
    coverage = {
        split: fmean(word in words for tokens in texts for word in tokens)
        for split, texts in captions.items()
        if texts
    }
    cut = sum(len(tokens) >= max_length for tokens in captions["train"])
    return {
        "words": len(words),
        "min_count": corpus.min_count,
        "coverage": coverage,
        "unknown": {split: 1 - share for split, share in coverage.items()},
        "max_length": max_length,
        "cut": cut / max(1, len(captions["train"])),
    }


def _seen_in_training(captioned: Captioned, corpus: Corpus) -> dict[str, float]:
    """The share of each held-out split's captions. Case and punctuation do not count."""
    captions = _tokens_by_split(captioned, corpus)
    known = set(captions["train"])
    return {s: fmean(tokens in known for tokens in captions[s]) for s in HELD_OUT if captions[s]}
