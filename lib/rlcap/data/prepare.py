"""Turn a raw dataset into splits of photos, tokenized captions and vocabularies."""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from tqdm import tqdm

from rlcap.config import Corpus, Split
from rlcap.data.captions import Photo, read_captions, report_left_out
from rlcap.data.prepared import CAPTIONS, FORMAT, PHOTOS, Example, corpus_file, dataset_folder
from rlcap.data.sources import LAYOUTS, MANIFEST, MANIFEST_FORMAT, Layout
from rlcap.data.vocabulary import Vocabulary
from rlcap.errors import UserError
from rlcap.files import file_digest, read_text, read_versioned, write_json
from rlcap.metrics.tokenizer import tokenize

SPLITS = get_args(Split)
NEEDED_SPLITS = ("train", "val", "test")

Captioned = list[tuple[Photo, Example]]


def prepare_dataset(raw: Path, corpora: Mapping[str, Corpus], output: Path) -> None:
    """Write `photos.json`, `captions.json` and `corpora/` for the dataset that `raw` lists."""
    manifest = read_versioned(raw / MANIFEST, MANIFEST_FORMAT)
    name, root, digests = manifest["name"], manifest["root"], manifest["files"]
    folder, layout = dataset_folder(root, raw), LAYOUTS[name]
    for file in layout.text_files:
        # DVC sees only the manifest, so it would file these outputs under the earlier text.
        if file_digest(folder / file) != digests[file]:
            raise UserError(
                f"{folder / file}: changed since {raw / MANIFEST} was written; "
                "run `dvc repro --force --single-item download` first"
            )

    source = folder / layout.caption_file
    photos = read_captions(source)
    if layout.split_lists:
        photos = _apply_split_lists(photos, folder, layout)
    _check_splits(photos, source)
    files = [file for file in digests if file not in layout.text_files]
    captioned = _tokenize(_usable(photos, files, source), source)
    sizes = Counter(photo.split for photo, _ in captioned)
    for split in NEEDED_SPLITS:
        if not sizes[split]:
            raise UserError(f"{source}: the {split} split has no photo with a file and a caption")
    built = {key: _build_corpus(key, corpus, captioned) for key, corpus in corpora.items()}

    # The features stage reads photos.json, so no caption or corpus setting may go into it.
    listed = [
        {"id": photo.id, "file": photo.file, "digest": digests[photo.file], "split": photo.split}
        for photo, _ in captioned
    ]
    texts = [
        {"id": photo.id, "split": photo.split, "captions": text.captions, "tokens": text.tokens}
        for photo, text in captioned
    ]
    header = {"format": FORMAT, "name": name}
    write_json(output / PHOTOS, {**header, "root": root, "photos": listed}, indent=None)
    write_json(output / CAPTIONS, {**header, "photos": texts}, indent=None)

    counts = ", ".join(f"{sizes[split]:,} {split}" for split in SPLITS if sizes[split])
    print(f"{name}: {counts} photos", file=sys.stderr)
    for key, corpus in built.items():
        write_json(corpus_file(output, key), {**header, **corpus})
        print(f"corpus {key}: {len(corpus['vocabulary']):,} words", file=sys.stderr)


def _apply_split_lists(photos: list[Photo], folder: Path, layout: Layout) -> list[Photo]:
    """Give Flickr's photos what its token file lacks: their split and their folder."""
    splits: dict[str, str] = {}
    known = {photo.file for photo in photos}
    for split, file in layout.split_lists:
        names = [line.strip() for line in read_text(folder / file).splitlines() if line.strip()]
        for name in names:
            if splits.setdefault(name, split) != split:
                raise UserError(
                    f"{folder / file}: photo {name} is in two splits, {splits[name]} and {split}"
                )
        unknown = [name for name in names if name not in known]
        report_left_out(folder / file, f"photos that {layout.caption_file} lacks", unknown)
    (photo_folder,) = layout.photo_folders
    return [
        replace(photo, file=f"{photo_folder}/{photo.file}", split=splits.get(photo.file))
        for photo in photos
    ]


def _check_splits(photos: list[Photo], source: Path) -> None:
    """The reader has refused a repeated id; one file under two ids would leak just as well."""
    splits: dict[str, str] = {}
    for photo in photos:
        if photo.split is None:
            continue
        if photo.split not in SPLITS:
            raise UserError(
                f'{source}: photo {photo.id} has the split "{photo.split}"; '
                f"the splits are {', '.join(SPLITS)}"
            )
        if splits.setdefault(photo.file, photo.split) != photo.split:
            raise UserError(
                f"{source}: {photo.file} is in two splits, {splits[photo.file]} and {photo.split}"
            )


def _usable(photos: list[Photo], files: list[str], source: Path) -> list[Photo]:
    """The photos that have both a file and a split."""
    present, named = set(files), {photo.file for photo in photos}
    found = [photo for photo in photos if photo.file in present]
    orphans = [photo.file for photo in photos if photo.file not in present for _ in photo.captions]
    report_left_out(source, "captions without a photo", orphans)
    report_left_out(source, "photos that it does not list", [f for f in files if f not in named])
    report_left_out(source, "photos in no split", [p.id for p in found if p.split is None])
    return [photo for photo in found if photo.split is not None]


def _tokenize(photos: list[Photo], source: Path) -> Captioned:
    """Pair each photo with its tokens. A caption of punctuation alone counts as empty."""
    captioned, empty, uncaptioned = [], [], []
    for photo in tqdm(photos, desc="tokenizing", unit="photo"):
        pairs = [(caption, tuple(tokenize(caption))) for caption in photo.captions]
        empty += [photo.id for _, tokens in pairs if not tokens]
        if kept := [(caption, tokens) for caption, tokens in pairs if tokens]:
            captions, tokens = zip(*kept, strict=True)
            captioned.append((photo, Example(photo.id, captions, tokens)))
        else:
            uncaptioned.append(photo.id)
    report_left_out(source, "empty captions", empty)
    report_left_out(source, "photos without a caption", uncaptioned)
    return captioned


def _build_corpus(name: str, corpus: Corpus, captioned: Captioned) -> dict[str, Any]:
    captions = [
        tokens
        for photo, example in captioned
        if photo.split in corpus.splits
        for tokens in example.tokens
    ]
    vocabulary = Vocabulary.build(captions, corpus.min_count)
    if not vocabulary.words:
        raise UserError(
            f"corpus {name}: no word occurs {corpus.min_count} times in the {len(captions):,} "
            f"captions of its splits ({', '.join(corpus.splits)}); change min_count or splits"
        )
    return {
        "splits": corpus.splits,
        "max_length": corpus.max_length,
        "vocabulary": vocabulary.words,
    }
