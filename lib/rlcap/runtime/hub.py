"""Models from the Hugging Face hub. Only JSON and tensors are read, so none can run code."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from rlcap.errors import UserError


@contextmanager
def quiet_hub() -> Iterator[None]:
    """Its client would print two lines for each attempt. Call it after importing that library."""
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def hub_file(model: str, revision: str, name: str) -> Path:
    """A file of a model on the hub. With a commit as `revision`, a cached one needs no network."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        with quiet_hub():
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


@contextmanager
def loading(model: str) -> Iterator[Any]:
    """Yields the transformers library, which takes seconds to import. It would list every weight
    that is not asked for."""
    import transformers

    log = transformers.logging
    level, has_bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield transformers
    except MemoryError:
        raise
    except Exception as error:  # its HTTP clients and its loaders have no class of error in common
        raise UserError(f"{model}: cannot be loaded: {brief(error)}") from None
    finally:
        log.set_verbosity(level)
        if has_bars:
            log.enable_progress_bar()


def load_tower(kind: Any, model: str, revision: str | None, device: torch.device) -> Any:
    """A weight that is missing would be left random, and so is refused."""
    tower, found = kind.from_pretrained(
        model,
        revision=revision,
        use_safetensors=True,
        trust_remote_code=False,
        attn_implementation="sdpa",  # or its configuration could name code on the hub
        dtype=torch.float32,
        output_loading_info=True,
    )
    if found["missing_keys"]:
        raise ValueError(f"its weights lack {min(found['missing_keys'])}")
    return tower.eval().to(device)


def brief(error: BaseException) -> str:
    """A library's message on one short line; a mismatch of weights would list every tensor."""
    text = " ".join(str(error).split())
    return text if len(text) <= 200 else f"{text[:200]}..."
