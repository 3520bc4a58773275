"""Scoring captions against references, each from a file or from a mapping."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rlcap.errors import UserError, opening, warn
from rlcap.files import read_json
from rlcap.ingest.captions.entries import MAX_BYTES, MAX_CHARACTERS
from rlcap.photos.images import PhotoFile
from rlcap.problems import LISTED
from rlcap.scoring import scorers
from rlcap.scoring.photos import find_photos
from rlcap.scoring.references import References, load_photos
from rlcap.settings.data import Columns
from rlcap.text.tokenizer import tokenize

DEFAULT_METRICS = ("bleu", "rouge_l", "cider")


def score(
    captions: Mapping[Any, str] | list[dict[str, Any]] | str | os.PathLike[str],
    references: References | None = None,
    metrics: Sequence[str] | None = None,
    *,
    spice_jars: str | os.PathLike[str] | None = None,
    images: str | os.PathLike[str] | None = None,
) -> dict[str, float]:
    """Score one caption for each image, as pycocoevalcap does and on its scale.

    `captions` maps image ids to captions, or is a list or a file of COCO results. `references` maps
    them to lists of captions, or is a caption file. Images without a caption play no part.
    `images` is the folder of photos, for siglip. The default is BLEU, ROUGE-L and CIDEr if there
    are references, and siglip if there are images.
    """
    jars = None if spice_jars is None else Path(spice_jars)
    names = _metrics([metrics] if isinstance(metrics, str) else metrics, references, images, jars)
    ours = "the captions" if isinstance(captions, Mapping | list) else str(captions)
    if isinstance(captions, Mapping):
        candidates = _by_id(ours, ({"image_id": str(i), "caption": c} for i, c in captions.items()))
    elif isinstance(captions, list):
        candidates = _by_id(ours, captions)
    else:
        candidates = read_results(Path(captions))
    truth, photos = _partners(candidates, ours, references, None, images)
    return scorers.score(candidates, truth, names, jars, photos)


def score_files(
    results: Path,
    references: Path | None,
    metrics: Sequence[str] | None,
    spice_jars: Path | None = None,
    columns: Columns | None = None,
    images: Path | None = None,
) -> dict[str, float]:
    """For `rlcap score`, which also takes a table's columns, and says how many images it scores."""
    names, candidates = _metrics(metrics, references, images, spice_jars), read_results(results)
    truth, photos = _partners(candidates, str(results), references, columns, images)
    among = f" of {len(truth):,} images in {references}" if references else f" photos in {images}"
    print(f"scoring {len(candidates):,}{among}", file=sys.stderr)
    return scorers.score(candidates, truth, names, spice_jars, photos)


def _metrics(
    asked: Sequence[str] | None, references: object, images: object, spice_jars: Path | None
) -> list[str]:
    if references is None and images is None:
        raise UserError(
            "nothing to score against: give references, or the photos' folder as images"
        )
    usual = [*DEFAULT_METRICS * (references is not None), *["siglip"] * (images is not None)]
    names = usual if asked is None else list(asked)
    scorers.check_metrics(names, spice_jars)
    if "siglip" in names and images is None:
        raise UserError("siglip needs the photos: give their folder as --images, or images=")
    if "siglip" not in names and images is not None:
        raise UserError("the photos are for siglip alone, which is not among the metrics")
    if references is None and (others := [name for name in names if name != "siglip"]):
        raise UserError(f"{others[0]} needs references")
    return names


def _partners(
    candidates: Mapping[str, str],
    ours: str,
    references: References | None,
    columns: Columns | None,
    images: str | os.PathLike[str] | None,
) -> tuple[dict[str, tuple[str, ...]], dict[str, PhotoFile]]:
    """The references and the photos, by image id. The former may name the latter's files."""
    listed = {} if references is None else load_photos(references, columns)
    truth = {image: photo.captions for image, photo in listed.items()}
    if references is not None:
        theirs = "the references" if isinstance(references, Mapping) else str(references)
        _check_pairs(candidates, truth, ours, theirs)
    if empty := [image for image, caption in candidates.items() if not tokenize(caption)]:
        warn(f"{ours}: an empty caption scores zero: {_name_ids(empty)}")
    names = {image: listed[image].file or image if listed else image for image in candidates}
    return truth, {} if images is None else find_photos(Path(images), names)


def read_results(path: Path) -> dict[str, str]:
    with opening(path):
        entries = read_json(path, MAX_BYTES)
    if not isinstance(entries, list):
        raise UserError(f'{path}: expected COCO results, a list of {{"image_id", "caption"}}')
    if not entries:
        raise UserError(f"{path}: holds no results")
    return _by_id(str(path), entries)


def _by_id(source: str, entries: Iterable[Any]) -> dict[str, str]:
    """Ids become text, so that 42 and "42" name the same image."""
    captions: dict[str, str] = {}
    for number, entry in enumerate(entries, start=1):
        place = f"{source}, result {number}"
        if not isinstance(entry, dict) or not {"image_id", "caption"} <= entry.keys():
            raise UserError(
                f'{place}: expected an object with "image_id" and "caption", '
                "as `rlcap caption --format coco` writes"
            )
        if type(entry["image_id"]) not in (int, str):
            raise UserError(f"{place}: image_id must be a whole number or a string")
        image, caption = str(entry["image_id"]), entry["caption"]
        if not isinstance(caption, str):
            raise UserError(f"{place}: the caption of image {image} must be a string")
        if len(caption) > MAX_CHARACTERS:
            raise UserError(
                f"{place}: the caption of image {image} is over {MAX_CHARACTERS:,} characters"
            )
        if image in captions:
            raise UserError(f"{place}: image id {image} is repeated; give one caption an image")
        captions[image] = caption
    return captions


def _check_pairs(
    candidates: Mapping[str, str], truth: Mapping[str, Sequence[str]], ours: str, theirs: str
) -> None:
    if unknown := [image for image in candidates if image not in truth]:
        raise UserError(f"{ours}: unknown to {theirs}: {_name_ids(unknown)}")
    if bare := [image for image in candidates if not any(map(tokenize, truth[image]))]:
        raise UserError(f"{theirs}: no caption with a word in it for {_name_ids(bare)}")


def _name_ids(images: Sequence[str]) -> str:
    names = ", ".join(images[:LISTED])
    more = f" and {len(images) - LISTED:,} more" if len(images) > LISTED else ""
    return f"image id{'s' if len(images) > 1 else ''} {names}{more}"
