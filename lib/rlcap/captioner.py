"""Caption photos with a model's folder alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL.Image import Image
from tqdm import tqdm

from rlcap.data.images import find_images, load_image
from rlcap.decoding.decode import Search
from rlcap.device import choose_device
from rlcap.encoders.load import restore_encoder
from rlcap.errors import UserError
from rlcap.models.model import load_model

PHOTOS_AT_ONCE = 8


class Captioner:
    """A model, its encoder, and the decoder that it was validated with, as far as not changed."""

    def __init__(
        self, folder: Path, beam: int | None = None, policy_weight: float | None = None
    ) -> None:
        self.device = choose_device()
        model = load_model(folder, self.device)
        critic = model.get("critic") if model.decoder.method == "lookahead" else None
        if policy_weight is not None and critic is None:
            raise UserError(f"{folder}: decodes without lookahead, so λ has no effect on it")
        changes: dict[str, Any] = {"beam": beam, "policy_weight": policy_weight}
        decoder = replace(model.decoder, **{k: v for k, v in changes.items() if v is not None})
        self.search = Search(decoder, model.max_length, model.get("policy"), critic)
        self.vocabulary = model.vocabulary
        self.encoder = restore_encoder(model.encoder, self.device)

    def __call__(self, images: Sequence[Image]) -> list[str]:
        tokens = self.search(self.encoder(list(images)).to(self.device))
        return [self.vocabulary.decode(row) for row in tokens.tolist()]


def caption_files(
    paths: Sequence[Path], model: Path, beam: int | None, policy_weight: float | None
) -> tuple[dict[Path, str], list[str]]:
    """The caption of each photo among these files and folders, and why any has none."""
    files = find_images(paths)
    if not files:
        raise UserError(f"{', '.join(map(str, paths))}: no photos here")
    captioner = Captioner(model, beam, policy_weight)
    captions: dict[Path, str] = {}
    problems = []
    starts = range(0, len(files), PHOTOS_AT_ONCE)
    for start in tqdm(starts, desc="captioning", unit="batch", leave=False, disable=None):
        images = {}
        for file in files[start : start + PHOTOS_AT_ONCE]:
            try:
                images[file] = load_image(file)
            except UserError as error:
                problems.append(str(error))
        if images:
            captions.update(zip(images, captioner(list(images.values())), strict=True))
    return captions, problems
