"""Get an encoder's weights. Only tensors are read, so a weights file cannot run code."""

import logging
import pickle
import re
import sys
from contextlib import redirect_stdout
from http.client import HTTPException
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from rlcap.errors import UserError
from rlcap.files import file_digest

Weights = dict[str, Tensor]


def local_identity(source: str) -> dict[str, str]:
    """The part of an encoder's identity that pins a local weights file."""
    if not Path(source).is_file():
        raise UserError(f"{source}: no such weights file (the encoder's `source`)")
    return {"source": source, "source_digest": file_digest(Path(source))}


def read_weights(path: Path) -> Weights:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, LookupError):
        weights = None
    if not isinstance(weights, dict) or not all(map(torch.is_tensor, weights.values())):
        raise UserError(f"{path}: not a safetensors or PyTorch file that holds only named tensors")
    return weights


def hub_file(model: str, revision: str, name: str) -> Path:
    """A file of a model on the hub. With a commit as `revision`, a cached one needs no network."""
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)  # it would print two lines for each attempt
    try:
        # Even for a file that it has, the download starts a client, which may call the hub.
        is_commit = re.fullmatch("[0-9a-f]{40}", revision)
        cached = is_commit and try_to_load_from_cache(model, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(model, name, revision=revision))
    except Exception as error:  # its HTTP and Xet clients have no class of error in common
        raise UserError(
            f"cannot get {name} of {model!r} at revision {revision} from the Hugging Face hub: "
            f"{brief(error.__cause__ or error)}; check the network and the encoder's `model`, "
            "or set `source` to a weights file"
        ) from None
    finally:
        log.setLevel(level)


def torchvision_weights(source: str | None, published: Any) -> tuple[Weights, dict[str, str]]:
    """The weights at `source`, or else torchvision's `published` ones, and what pins them."""
    if source is not None:
        origin = local_identity(source)
        return read_weights(Path(source)), origin
    try:
        with redirect_stdout(sys.stderr):  # torch announces a download where our JSON goes
            weights = published.get_state_dict(check_hash=True, weights_only=True)
    except (OSError, HTTPException, RuntimeError, pickle.UnpicklingError) as error:
        raise UserError(
            f"cannot download {published.url}: {brief(error)}; "
            "fetch it another way and set the encoder's `source` to the file"
        ) from None
    return weights, {"weights": published.url}


def assign_weights(network: nn.Module, weights: Weights, model: str, source: str | None) -> None:
    try:
        network.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        raise UserError(
            f"the weights from {source or 'torchvision'} do not fit {model}: {brief(error)}"
        ) from None


def brief(error: BaseException) -> str:
    """A library's message on one short line; a mismatch of weights would list every tensor."""
    text = " ".join(str(error).split())
    return text if len(text) <= 200 else f"{text[:200]}..."
