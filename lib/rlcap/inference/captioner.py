"""Caption photos from Python, with a model's folder alone."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import overload

import torch
from PIL.Image import Image

from rlcap.errors import UserError
from rlcap.inference.engine import PHOTOS_AT_ONCE, Caption, Engine
from rlcap.photos.images import as_shown, load_image
from rlcap.runtime.device import find_device

__all__ = ["Caption", "Captioner"]

Folder = str | os.PathLike[str]
Photo = str | os.PathLike[str] | Image


class Captioner:
    """A trained model with its encoder and its decoder. Further folders make an ensemble.

    What is not given is as the model's folder has it. A `critic` implies the method lookahead, an
    `embedding` rerank, and a `constant` the method of that name.
    """

    def __init__(
        self,
        model: Folder,
        *members: Folder,
        method: str | None = None,
        beam: int | None = None,
        policy_weight: float | None = None,
        shortlist: int | None = None,
        length_penalty: float | None = None,
        word_bonus: float | None = None,
        reward_weight: float | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        voters: int | None = None,
        critic: Folder | None = None,
        embedding: Folder | None = None,
        constant: float | None = None,
        device: str | torch.device | None = None,
    ) -> None:
        options = {
            "method": method,
            "beam": beam,
            "policy_weight": policy_weight,
            "shortlist": shortlist,
            "length_penalty": length_penalty,
            "word_bonus": word_bonus,
            "reward_weight": reward_weight,
            "temperature": temperature,
            "top_p": top_p,
            "seed": seed,
            "voters": voters,
            "critic": critic,
            "embedding": embedding,
            "constant": constant,
        }
        self._engine = Engine(list(map(Path, (model, *members))), options, find_device(device))

    @overload
    def __call__(self, photos: Photo) -> str: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, photos: Iterable[Photo]) -> list[str]: ...

    def __call__(self, photos: Photo | Iterable[Photo]) -> str | list[str]:
        """The caption of one path or PIL image, or a list of them for several."""
        if isinstance(photos, str | os.PathLike | Image):
            return self.best(photos, 1)[0].text
        return [captions[0].text for captions in self.best(photos, 1)]

    @overload
    def best(self, photos: Photo, n: int) -> list[Caption]: ...  # type: ignore[overload-overlap]

    @overload
    def best(self, photos: Iterable[Photo], n: int) -> list[list[Caption]]: ...

    def best(self, photos: Photo | Iterable[Photo], n: int) -> list[Caption] | list[list[Caption]]:
        """The `n` best captions of a photo, or of each. A beam narrower than `n` is widened."""
        if isinstance(photos, str | os.PathLike | Image):
            return self.best([photos], n)[0]
        # Only a small tensor waits for its batch, not a phone's 50 megapixels.
        prepared = (self._engine.encoder.prepare(self._picture(photo)) for photo in photos)
        found = []
        while batch := list(islice(prepared, PHOTOS_AT_ONCE)):
            found += self._engine.caption(batch, n)
        return found

    def explain(self, photo: Photo) -> dict[str, Image]:
        """Pictures of how its caption came about, by kind: gate or attention, and lookahead."""
        return self._engine.explain(self._picture(photo))

    def _picture(self, photo: Photo) -> Image:
        if isinstance(photo, str | os.PathLike):
            return load_image(Path(photo), self._engine.encoder.bands)
        if not isinstance(photo, Image):
            raise UserError(f"a photo is a path or a PIL image, not of type {type(photo).__name__}")
        return as_shown(photo, self._engine.encoder.bands)
