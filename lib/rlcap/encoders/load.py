"""Make an encoder from its settings, or again from the identity that a trained model holds."""

from dataclasses import fields
from typing import Any

import torch

from rlcap.config import Encoder
from rlcap.encoders.base import ImageEncoder
from rlcap.errors import UserError
from rlcap.schema import build

VISION_TRANSFORMERS = ("google/siglip", "facebook/dinov2")  # how their names on the hub begin


def load_encoder(settings: Encoder, device: torch.device) -> ImageEncoder:
    if settings.kind == "bottom_up":
        raise UserError(
            "bottom_up features are imported from a file and can't be computed for new photos; "
            "to caption those, train on features of kind regions or grid"
        )
    # Each library takes seconds to import, so only the one in use is.
    if settings.kind == "fc7":
        from rlcap.encoders.fc7 import Fc7Encoder

        return Fc7Encoder(settings, device)
    if settings.kind == "regions":
        from rlcap.encoders.detector import DetectorEncoder

        return DetectorEncoder(settings, device)
    if settings.model.startswith(VISION_TRANSFORMERS):
        from rlcap.encoders.vision_transformer import VisionTransformerEncoder

        return VisionTransformerEncoder(settings, device)
    from rlcap.encoders.backbone import BackboneEncoder

    return BackboneEncoder(settings, device)


def restore_encoder(identity: dict[str, Any], device: torch.device) -> ImageEncoder:
    """The encoder that made a model's training features, or a refusal if it has changed.

    The identity may come from a stranger. It is only ever read as settings, with their checks.
    """
    known = {
        field.name: identity[field.name] for field in fields(Encoder) if field.name in identity
    }
    encoder = load_encoder(build(Encoder, known, "the model's encoder:"), device)
    for key in sorted(identity.keys() | encoder.identity.keys()):
        then, now = identity.get(key), encoder.identity.get(key)
        if then != now:
            raise UserError(
                f"{identity.get('source', encoder.identity['model'])}: not the encoder that the "
                f"model was trained with: its {key} is {now}, and was {then}"
            )
    return encoder
