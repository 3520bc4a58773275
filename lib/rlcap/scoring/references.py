"""Reference captions, from a caption file or from a program's mapping."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rlcap.errors import UserError, opening
from rlcap.ingest.captions import read_captions
from rlcap.ingest.captions.entries import Photo, caption_text
from rlcap.settings.data import Columns

References = Mapping[Any, Sequence[str]] | str | os.PathLike[str]


def load_references(references: References) -> dict[str, tuple[str, ...]]:
    return {image: photo.captions for image, photo in load_photos(references).items()}


def load_photos(references: References, columns: Columns | None = None) -> dict[str, Photo]:
    """By image id. Ids become text, so that 42 and "42" name the same image."""
    if not isinstance(references, Mapping):
        with opening(Path(references)):
            photos = read_captions(Path(references), columns)
        return {str(photo.id): photo for photo in photos}
    found: dict[str, Photo] = {}
    for image, captions in references.items():
        place = f"the references of image {image}"
        texts = [captions] if isinstance(captions, str) else list(captions)
        if not all(isinstance(text, str) for text in texts):
            raise UserError(f"{place}: expected a list of strings, not {captions!r:.40}")
        if str(image) in found:
            raise UserError(f"{place}: given twice, with the id as a number and as a string")
        found[str(image)] = Photo(image, "", None, tuple(caption_text(t, place) for t in texts))
    return found
