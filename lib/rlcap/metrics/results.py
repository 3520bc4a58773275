"""Scoring a COCO results file against a file of reference captions."""

import sys
from collections.abc import Sequence
from pathlib import Path

from rlcap.data.captions import LISTED, MAX_CHARACTERS, read_captions
from rlcap.errors import UserError, warn
from rlcap.files import read_json
from rlcap.metrics.scorers import check_metrics, score
from rlcap.metrics.tokenizer import tokenize


def read_results(path: Path) -> dict[str, str]:
    """Captions by image id. Ids become text, so that 42 and "42" name the same image."""
    entries = read_json(path)
    if not isinstance(entries, list):
        raise UserError(f'{path}: expected COCO results, a list of {{"image_id", "caption"}}')
    if not entries:
        raise UserError(f"{path}: holds no results")
    captions: dict[str, str] = {}
    for number, entry in enumerate(entries, start=1):
        place = f"{path}, result {number}"
        if not isinstance(entry, dict) or not {"image_id", "caption"} <= entry.keys():
            raise UserError(f'{place}: expected an object with "image_id" and "caption"')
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


def score_files(
    results: Path, references: Path, metrics: Sequence[str], spice_jars: Path | None = None
) -> dict[str, float]:
    """Score the images that `results` names. Their number and any warnings go to stderr."""
    check_metrics(metrics, spice_jars)
    candidates = read_results(results)
    truth = {str(photo.id): photo.captions for photo in read_captions(references)}
    if unknown := [image for image in candidates if image not in truth]:
        raise UserError(f"{results}: unknown to {references}: {_name_ids(unknown)}")
    if bare := [image for image in candidates if not any(map(tokenize, truth[image]))]:
        raise UserError(f"{references}: no caption with a word in it for {_name_ids(bare)}")
    if empty := [image for image, caption in candidates.items() if not tokenize(caption)]:
        warn(f"{results}: an empty caption scores zero: {_name_ids(empty)}")
    print(f"scoring {len(candidates):,} of {len(truth):,} images in {references}", file=sys.stderr)
    return score(candidates, truth, metrics, spice_jars)


def _name_ids(images: Sequence[str]) -> str:
    names = ", ".join(images[:LISTED])
    more = f" and {len(images) - LISTED:,} more" if len(images) > LISTED else ""
    return f"image id{'s' if len(images) > 1 else ''} {names}{more}"
