"""Pooled and grid features from the last layer of a timm model, convolutional or transformer."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rlcap.encoders.grid import GridEncoder, patch_grid
from rlcap.encoders.resnet import is_classic, load_resnet
from rlcap.encoders.weights import Weights, local_identity, read_weights
from rlcap.files import read_json
from rlcap.runtime.hub import hub_file
from rlcap.settings.encoders import PooledFeatures


class BackboneEncoder(GridEncoder):
    """The pooled vector is the mean of the cells."""

    def __init__(self, settings: PooledFeatures, device: torch.device) -> None:
        network, recipe, origin = _load_network(settings)
        super().__init__(settings, device, origin, recipe["mean"], recipe["std"])
        self.network: Any = network.to(device, memory_format=torch.channels_last)

    def last_layer(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        grid = self.network.forward_features(pixels.contiguous(memory_format=torch.channels_last))
        if grid.ndim == 3:
            grid = patch_grid(grid, getattr(self.network, "num_prefix_tokens", 0))
        elif getattr(self.network, "output_fmt", None) == "NHWC":
            grid = grid.permute(0, 3, 1, 2)
        return grid.mean((2, 3)), grid


def _load_network(settings: PooledFeatures) -> tuple[Any, dict[str, Any], dict[str, str]]:
    """The model with its weights, how it takes pixels, and what pins those weights."""
    if settings.source is None:
        path = hub_file(settings.model, settings.revision, "config.json")
        config = read_json(path)
        origin = {"revision": path.parent.name}  # the hub's cache has files in snapshots/<commit>/
        if is_classic(config):
            network = load_resnet(
                config["architecture"], _weights(settings, origin), settings.model
            )
            return network, config["pretrained_cfg"], origin

    from rlcap.encoders import timm_models  # timm takes seconds to import

    if settings.source is not None:
        origin, config = local_identity(settings.source), timm_models.config_by_name(settings.model)
    timm_models.check_config(config, settings.model)
    network = timm_models.build_network(config, _weights(settings, origin), settings)
    return network, network.pretrained_cfg, origin


def _weights(settings: PooledFeatures, origin: dict[str, str]) -> Weights:
    if settings.source is not None:
        return read_weights(Path(settings.source))
    return read_weights(hub_file(settings.model, origin["revision"], "model.safetensors"))
