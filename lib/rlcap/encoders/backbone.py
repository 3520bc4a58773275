"""Pooled and grid features from the last layer of a timm model, convolutional or transformer."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from rlcap.encoders.grid import GridEncoder, patch_grid
from rlcap.encoders.weights import Weights, brief, hub_file, local_identity, read_weights
from rlcap.errors import UserError
from rlcap.files import read_json
from rlcap.settings.encoders import PooledFeatures


class BackboneEncoder(GridEncoder):
    """The pooled vector is the mean of the cells."""

    def __init__(self, settings: PooledFeatures, device: torch.device) -> None:
        network, origin = _load_network(settings)
        if isinstance(network, timm.models.ResNet):
            _fold_batch_norm(network)
        recipe = network.pretrained_cfg
        super().__init__(settings, device, origin, recipe["mean"], recipe["std"])
        self.network: Any = network.to(device, memory_format=torch.channels_last)

    def last_layer(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        grid = self.network.forward_features(pixels.contiguous(memory_format=torch.channels_last))
        if grid.ndim == 3:
            grid = patch_grid(grid, getattr(self.network, "num_prefix_tokens", 0))
        elif getattr(self.network, "output_fmt", None) == "NHWC":
            grid = grid.permute(0, 3, 1, 2)
        return grid.mean((2, 3)), grid


def _load_network(settings: PooledFeatures) -> tuple[Any, dict[str, str]]:
    """The model with its weights, and the part of the identity that pins those."""
    if settings.source is not None:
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
        raise UserError(
            f"{settings.model} is not a timm model, such as timm/resnet50.a1_in1k, "
            "nor is it named as SigLIP and DINOv2 are, such as facebook/dinov2-small"
        )
    weights = read_weights(hub_file(settings.model, commit, "model.safetensors"))
    return _build(config, weights, settings), {"revision": commit}


def _build(config: dict[str, Any], weights: Weights, settings: PooledFeatures) -> Any:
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
        source = settings.source or "the hub"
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
