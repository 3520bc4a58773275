"""Pooled and grid features from the last layer of a timm model, convolutional or transformer."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import fuse_conv_bn_eval

from rlcap.config import NONE, Encoder
from rlcap.data.store import Row
from rlcap.encoders.base import ImageEncoder, squash
from rlcap.encoders.weights import Weights, brief, hub_file, local_identity, read_weights
from rlcap.errors import UserError
from rlcap.files import read_json


class BackboneEncoder(ImageEncoder):
    def __init__(self, settings: Encoder, device: torch.device) -> None:
        self.settings, self.device = settings, device
        network, origin = _load_network(settings)
        if isinstance(network, timm.models.ResNet):
            _fold_batch_norm(network)
        self.network: Any = network.to(device, memory_format=torch.channels_last)
        self.identity = {
            "kind": settings.kind,
            "model": settings.model,
            **origin,
            "image_size": settings.image_size,
            "resize": "bicubic",
            "mean": list(network.pretrained_cfg["mean"]),
            "std": list(network.pretrained_cfg["std"]),
        }
        if settings.kind == "grid":
            self.identity["grid"] = settings.grid

    def prepare(self, image: Image.Image) -> Tensor:
        return squash(image, self.settings.image_size, self.identity["mean"], self.identity["std"])

    def forward(self, pixels: Tensor) -> list[Row]:
        grid = self._grid(pixels.contiguous(memory_format=torch.channels_last))
        pooled = grid.mean((2, 3))
        if self.settings.kind == "pooled":
            return [{"pooled": vector} for vector in pooled]
        if self.settings.grid:
            grid = F.adaptive_avg_pool2d(grid, self.settings.grid)
        boxes = _cell_boxes(*grid.shape[2:])
        regions = grid.flatten(2).transpose(1, 2)  # (photos, cells, dim), row by row
        return [
            {"pooled": vector, "regions": cells, "boxes": boxes}
            for vector, cells in zip(pooled, regions, strict=True)
        ]

    def _grid(self, pixels: Tensor) -> Tensor:
        """The last layer as (photos, dim, height, width), whichever way the model lays it out."""
        output: Tensor = self.network.forward_features(pixels)
        if output.ndim == 4:
            dim_last = getattr(self.network, "output_fmt", None) == "NHWC"
            return output.permute(0, 3, 1, 2) if dim_last else output
        side = math.isqrt(output.shape[1] - getattr(self.network, "num_prefix_tokens", 0))
        patches = output[:, -side * side :]  # class and register tokens come first
        return patches.transpose(1, 2).unflatten(2, (side, side))


def _load_network(settings: Encoder) -> tuple[Any, dict[str, str]]:
    """The model with its weights, and the part of the identity that pins those."""
    if settings.source != NONE:
        origin = local_identity(settings.source)
        name = settings.model.removeprefix("timm/")
        try:
            recipe = timm.get_pretrained_cfg(name, allow_unregistered=False)
        except RuntimeError:
            raise UserError(
                f"timm has no model {settings.model!r}; name one such as timm/resnet50.a1_in1k"
            ) from None
        assert recipe is not None
        config = {"architecture": name.split(".")[0], "pretrained_cfg": recipe.to_dict()}
        return _build(config, read_weights(Path(settings.source)), settings), origin

    config_path = hub_file(settings.model, settings.revision, "config.json")
    commit = config_path.parent.name  # the hub's cache keeps files in snapshots/<commit>/
    config = read_json(config_path)
    if "pretrained_cfg" not in config or not timm.is_model(config.get("architecture", "")):
        raise UserError(f"{settings.model} is not a timm model, such as timm/resnet50.a1_in1k")
    weights = read_weights(hub_file(settings.model, commit, "model.safetensors"))
    return _build(config, weights, settings), {"revision": commit}


def _build(config: dict[str, Any], weights: Weights, settings: Encoder) -> Any:
    recipe, arguments = config["pretrained_cfg"], dict(config.get("model_args", {}))
    if recipe.get("fixed_input_size"):  # timm then resamples the position embeddings
        arguments["img_size"] = settings.image_size
    # The classifier stays, though unused: without it timm would let any weight be missing.
    overlay = {"state_dict": weights, "source": None, "custom_load": False}
    overlay["num_classes"] = config.get("num_classes", recipe.get("num_classes", 1000))
    try:
        with torch.random.fork_rng(devices=[]):
            network = timm.models.model_entrypoint(config["architecture"])(
                pretrained=True, pretrained_cfg=recipe, pretrained_cfg_overlay=overlay, **arguments
            )
    except (RuntimeError, TypeError, KeyError, AssertionError) as error:
        source = "the hub" if settings.source == NONE else settings.source
        raise UserError(
            f"the weights from {source} do not fit {settings.model} "
            f"at image_size {settings.image_size}: {brief(error)}"
        ) from None
    return network.eval()


def _fold_batch_norm(resnet: nn.Module) -> None:
    """Merge each batch norm into the convolution before it.

    Only for ResNets, where layers are declared in the order that they run.
    """
    for parent in list(resnet.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())


def _cell_boxes(height: int, width: int) -> Tensor:
    row, column = torch.cartesian_prod(torch.arange(height), torch.arange(width)).T
    return torch.stack([column / width, row / height, (column + 1) / width, (row + 1) / height], 1)
