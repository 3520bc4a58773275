"""DINOv2, built by the transformers library. It names one class, so no file can name code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from torch import Tensor, nn

from rlcap.encoders.weights import Weights


class Dinov2(nn.Module):
    def __init__(self, config: dict[str, Any], weights: Weights) -> None:
        super().__init__()
        try:
            sizes = transformers.Dinov2Config(**config)
        except StrictDataclassError as error:
            raise ValueError(error) from None
        network_class: Any = transformers.Dinov2Model
        with torch.random.fork_rng(devices=[]), _quiet():
            self.model, report = network_class.from_pretrained(
                None,
                config=sizes,
                state_dict=weights,
                attn_implementation="sdpa",
                dtype=torch.float32,
                output_loading_info=True,
            )
        if report["missing_keys"]:  # the library would leave them random
            raise ValueError(f"lacks {min(report['missing_keys'])}")

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Each photo's class token, and its patches, row by row."""
        tokens = self.model(pixels).last_hidden_state
        return tokens[:, 0], tokens[:, 1:]


@contextmanager
def _quiet() -> Iterator[None]:
    """The library would draw a progress bar, and list each tensor that it has no use for."""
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
