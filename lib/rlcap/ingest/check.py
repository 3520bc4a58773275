"""`rlcap check`: read a dataset as the pipeline would, and say what came of it."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from rlcap.data.splits import SPLITS, check_whole
from rlcap.errors import UserError
from rlcap.files import file_digest
from rlcap.ingest.prepare.dataset import Captioned, own_dataset
from rlcap.ingest.prepare.length import fitted_length
from rlcap.ingest.prepare.splits import published_splits
from rlcap.photos.finding import list_folder
from rlcap.photos.images import UnreadablePhoto, check_image
from rlcap.problems import first_few
from rlcap.settings.data import Columns, Corpus, Holdout
from rlcap.text.vocabulary import Vocabulary

READERS = 8  # threads, which mostly wait for the disk
LOW_COVERAGE, MANY_CUT = 0.8, 0.1


def check_dataset(
    source: Path, images: Path | None, columns: Columns, corpus: Corpus
) -> dict[str, Any]:
    """What would be used, what would be left out, and the vocabulary that training would get."""
    problems: list[dict[str, Any]] = []

    def report(path: Path, what: str, places: Sequence[object]) -> None:
        if places:
            listed = list(dict.fromkeys(map(str, places)))
            problems.append(
                {"file": str(path), "what": what, "count": len(places), "places": listed}
            )

    if images is not None and not images.is_dir():
        raise UserError(f"--images: {images} is not a folder")
    files = list_folder(images or source) if (images or source).is_dir() else []
    root = images or (source if files else None)
    contents = {} if root is None else _contents(root, files)
    captioned = own_dataset(source, columns, Holdout(), root, contents, report)
    # `prepare` builds it before any photo is opened.
    vocabulary = _vocabulary(captioned, corpus, fitted_length(corpus, captioned, source))
    if root is not None:
        damaged = _damaged(root, [photo.file for photo, _ in captioned])
        report(root, "photos that cannot be read", [f"{f}: {why}" for f, why in damaged.items()])
        splits = {photo.file: photo.split for photo, _ in captioned}
        check_whole(splits, splits.keys() - damaged, published_splits(source, columns), source)
        captioned = [pair for pair in captioned if pair[0].file not in damaged]
    if not captioned:
        raise UserError("\n  ".join([f"{source}: nothing can be used", *map(_line, problems)]))

    sizes = Counter(photo.split for photo, _ in captioned)
    first, example = captioned[0]
    found = {
        "images": len(captioned),
        "captions": sum(len(example.captions) for _, example in captioned),
        "splits": {split: sizes[split] for split in SPLITS if sizes[split]},
        "example": {"image": first.file, "caption": example.captions[0]},
        "photos_checked": root is not None,
        "vocabulary": vocabulary,
        "problems": problems,
    }
    return found | {"advice": _advice(found)}


def describe(found: dict[str, Any]) -> str:
    vocabulary, example = found["vocabulary"], found["example"]
    covered = ", ".join(
        f"{share:.1%} of {split}" for split, share in vocabulary["coverage"].items()
    )
    rows = {
        "read": f"{found['images']:,} photos, {found['captions']:,} captions",
        "first": f"{example['image']}: {example['caption']!r}",
        "splits": ", ".join(f"{size:,} {split}" for split, size in found["splits"].items()),
        "vocabulary": f"{vocabulary['words']:,} words, "
        f"each seen {vocabulary['min_count']} times or more in training",
        "coverage": f"of the words, it holds {covered}",
        "cut": f"{vocabulary['cut']:.1%} of the training captions, "
        f"at {vocabulary['max_length']} tokens",
    }
    if not found["photos_checked"]:
        rows["photos"] = "not looked for; add --images DIR"
    lines = [*rows.items()]
    lines += [("left out", _line(problem)) for problem in found["problems"]]
    lines += [("left out", "nothing")] * (not found["problems"])
    lines += [("advice", text) for text in found["advice"]]
    return "\n".join(f"{label:11} {text}" for label, text in lines)


def _line(problem: dict[str, Any]) -> str:
    return f"{problem['what']}: {problem['count']:,} ({first_few(problem['places'])})"


def _contents(root: Path, files: Sequence[str]) -> dict[str, str]:
    """The same value for files of the same content. Only those of equal size need be read."""
    sizes = {file: (root / file).stat().st_size for file in files}
    counts = Counter(sizes.values())
    return {f: file_digest(root / f) if counts[size] > 1 else f for f, size in sizes.items()}


def _damaged(root: Path, files: Sequence[str]) -> dict[str, str]:
    def fault(file: str) -> str | None:
        try:
            check_image(root / file)
        except UnreadablePhoto as error:
            return error.reason
        return None

    with ThreadPoolExecutor(READERS) as pool:
        faults = tqdm(pool.map(fault, files), "checking", len(files), leave=False, disable=None)
        return {file: why for file, why in zip(files, faults, strict=True) if why}


def _vocabulary(captioned: Captioned, corpus: Corpus, max_length: int) -> dict[str, Any]:
    captions: dict[str, list[tuple[str, ...]]] = {"train": [], "val": [], "test": []}
    for photo, example in captioned:
        captions["train" if photo.split in corpus.splits else str(photo.split)] += example.tokens
    words = set(Vocabulary.build(captions["train"], corpus.min_count).words)
    coverage = {
        split: sum(word in words for tokens in texts for word in tokens) / sum(map(len, texts))
        for split, texts in captions.items()
        if texts
    }
    cut = sum(len(tokens) >= max_length for tokens in captions["train"])
    return {
        "words": len(words),
        "min_count": corpus.min_count,
        "coverage": coverage,
        "max_length": max_length,
        "cut": cut / max(1, len(captions["train"])),
    }


def _advice(found: dict[str, Any]) -> list[str]:
    vocabulary, advice = found["vocabulary"], []
    if lacking := [split for split in ("train", "val", "test") if split not in found["splits"]]:
        advice.append(f"too few photos to train: none is left for {' or '.join(lacking)}")
    elif found["splits"]["val"] == 1:
        advice.append("one validation photo cannot choose a checkpoint; give val at least two")
    if vocabulary["coverage"].get("val", 1) < LOW_COVERAGE:
        advice.append(
            "the model could not say many of the words: add captions or lower min_count; "
            "text without spaces needs them put between its words"
        )
    if vocabulary["cut"] > MANY_CUT:
        advice.append("many captions are cut short: raise max_length")
    return advice
