"""SigLIP and DINOv2, in the files that their makers publish for the transformers library."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from torch import Tensor

from rlcap.encoders.grid import GridEncoder, patch_grid
from rlcap.encoders.weights import brief, hub_file, local_identity, read_weights
from rlcap.errors import UserError
from rlcap.files import read_json, value_digest
from rlcap.settings.encoders import CONFIG_FILES, PooledFeatures

# By `model_type`. Only these classes are ever built, so no file can name code to run.
NETWORKS = {"siglip": "SiglipVisionModel", "dinov2": "Dinov2Model"}
(CONFIG, PREPROCESSOR), WEIGHTS = CONFIG_FILES, "model.safetensors"


class VisionTransformerEncoder(GridEncoder):
    """The pooled vector is the model's own summary: SigLIP's pooling head, DINOv2's class token."""

    def __init__(self, settings: PooledFeatures, device: torch.device) -> None:
        weights, origin = _files(settings)
        config, pixels = (_read_beside(weights, name) for name in (CONFIG, PREPROCESSOR))
        self.family = str(config.get("model_type"))
        if self.family not in NETWORKS or not {"image_mean", "image_std"} <= pixels.keys():
            raise UserError(f"{weights.parent}: holds neither a SigLIP nor a DINOv2 model")
        if settings.source is not None:  # a commit pins the configuration, and a file does not
            origin["config_digest"] = value_digest(config)
        super().__init__(settings, device, origin, pixels["image_mean"], pixels["image_std"])
        self.network = _build(config, weights, settings.model).to(device)

    def last_layer(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        if self.family == "dinov2":
            output = self.network(pixels)
            return output.pooler_output, patch_grid(output.last_hidden_state, 1)
        output = self.network(pixels, interpolate_pos_encoding=True)
        return output.pooler_output, patch_grid(output.last_hidden_state, 0)


def _files(settings: PooledFeatures) -> tuple[Path, dict[str, str]]:
    """The weights, beside which lie the two JSON files, and what pins them."""
    if settings.source is not None:
        return Path(settings.source), local_identity(settings.source)
    commit = hub_file(settings.model, settings.revision, CONFIG).parent.name
    hub_file(settings.model, commit, PREPROCESSOR)
    return hub_file(settings.model, commit, WEIGHTS), {"revision": commit}


def _read_beside(weights: Path, name: str) -> dict[str, Any]:
    if not (path := weights.with_name(name)).is_file():
        raise UserError(f"{path}: missing; it must lie beside the weights, as it does on the hub")
    values = read_json(path)
    return values if isinstance(values, dict) else {}


def _build(config: dict[str, Any], weights: Path, model: str) -> Any:
    network_class = getattr(transformers, NETWORKS[config["model_type"]])
    sizes = config.get("vision_config", config)
    try:
        with torch.random.fork_rng(devices=[]), _quiet():
            network, report = network_class.from_pretrained(
                None,
                config=network_class.config_class(**sizes),
                state_dict=read_weights(weights),
                attn_implementation="sdpa",
                dtype=torch.float32,
                output_loading_info=True,
            )
    except (RuntimeError, TypeError, ValueError, StrictDataclassError) as error:
        raise UserError(f"{weights}: does not fit {model}: {brief(error)}") from None
    if report["missing_keys"]:  # the library would leave them random
        raise UserError(f"{weights}: does not fit {model}: lacks {min(report['missing_keys'])}")
    return network.eval()


@contextmanager
def _quiet() -> Iterator[None]:
    """SigLIP's file also holds a text encoder, whose every tensor would be listed as unused."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
