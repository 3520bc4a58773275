"""The image vector of Ren et al.: VGG-16's second fully connected layer, after its ReLU."""

import torch
from PIL import Image
from torch import Tensor
from torchvision.models import VGG16_Weights, vgg16

from rlcap.data.store import Row
from rlcap.encoders.base import ImageEncoder, squash
from rlcap.encoders.weights import assign_weights, torchvision_weights
from rlcap.errors import UserError
from rlcap.settings.encoders import Fc7Features

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, as torchvision trained with


class Fc7Encoder(ImageEncoder):
    def __init__(self, settings: Fc7Features, device: torch.device) -> None:
        if settings.model not in ("", "vgg16"):
            raise UserError(f"features of kind fc7 come from vgg16, not {settings.model!r}")
        self.size, self.device = settings.image_size, device
        weights, origin = torchvision_weights(settings.source, VGG16_Weights.IMAGENET1K_V1)
        with torch.device("meta"):  # saves drawing 138 million numbers only to overwrite them
            network = vgg16()
        assign_weights(network, weights, "vgg16", settings.source)
        del network.classifier[-1]
        self.network = network.eval().to(device, torch.float32, memory_format=torch.channels_last)
        self.identity = {
            "kind": "fc7",
            "model": "vgg16",
            **origin,
            "image_size": self.size,
            "resize": "bicubic",
            "mean": list(MEAN),
            "std": list(STD),
        }

    def prepare(self, image: Image.Image) -> Tensor:
        return squash(image, self.size, MEAN, STD)

    def forward(self, pixels: Tensor) -> list[Row]:
        vectors = self.network(pixels.contiguous(memory_format=torch.channels_last))
        return [{"pooled": vector} for vector in vectors]
