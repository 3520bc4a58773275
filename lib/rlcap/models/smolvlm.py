"""A pretrained model of the SmolVLM family, whose two halves rlcap uses in different stages."""

from pathlib import Path
from typing import Any

import torch

from rlcap.errors import UserError
from rlcap.files import read_json
from rlcap.runtime.hub import hub_file, load_tower, loading

FAMILY = ("idefics3", "smolvlm")  # by `model_type`


def model_file(model: str, revision: str | None, name: str) -> Path:
    """Without a revision, `model` is a folder."""
    if revision is not None:
        return hub_file(model, revision, name)
    if not (path := Path(model, name)).is_file():
        raise UserError(f"{path}: missing; it must lie beside the weights, as it does on the hub")
    return path


def load_smolvlm(model: str, revision: str | None) -> Any:
    """As transformers builds it, on the CPU."""
    config = read_json(model_file(model, revision, "config.json"))
    if not isinstance(config, dict) or config.get("model_type") not in FAMILY:
        raise UserError(f"{model}: not a model of the SmolVLM family")
    with loading(model) as library, torch.random.fork_rng(devices=[]):
        whole = load_tower(
            library.AutoModelForImageTextToText, model, revision, torch.device("cpu")
        )
    if whole.config.text_config.model_type != "llama":
        raise UserError(f"{model}: not a model of the SmolVLM family, whose decoder is a Llama")
    return whole
