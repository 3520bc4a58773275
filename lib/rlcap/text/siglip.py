"""SigLIP's text encoder, which puts a caption beside the photos that it describes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rlcap.errors import UserError

CAPTIONS_AT_ONCE = 32


@contextmanager
def loading(model: str) -> Iterator[Any]:
    """Yields the transformers library, which takes seconds to import. It would list every weight
    of the tower that is not asked for."""
    import transformers

    logging = transformers.logging
    level, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    except Exception as error:  # its HTTP clients and its loaders have no class of error in common
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{model}: cannot be loaded for siglip: {cause}") from None
    finally:
        logging.set_verbosity(level)
        if has_bars:
            logging.enable_progress_bar()


def load_tower(kind: Any, model: str, revision: str | None, device: torch.device) -> Any:
    """Only tensors are read. A weight that is missing would be left random, and so is refused."""
    tower, found = kind.from_pretrained(
        model,
        revision=revision,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
    )
    if found["missing_keys"]:
        raise ValueError(f"its weights lack {min(found['missing_keys'])}")
    return tower.eval().to(device)


class TextTower:
    def __init__(self, model: str, revision: str | None, device: torch.device) -> None:
        """`model` is an id on the hub, or a folder."""
        with loading(model) as library:
            self.tokenizer = library.AutoTokenizer.from_pretrained(
                model, revision=revision, trust_remote_code=False
            )
            self.tower = load_tower(library.SiglipTextModel, model, revision, device)

    @torch.no_grad()
    def __call__(self, captions: Sequence[str]) -> Tensor:
        """Unit vectors. SigLIP learned from lower case, padded to its full length with no mask."""
        tokens = self.tokenizer(
            [caption.lower() for caption in captions],
            padding="max_length",
            truncation=True,
            max_length=self.tower.config.max_position_embeddings,
            split_special_tokens=True,  # a caption that spells <eos> is text
            return_tensors="pt",
        ).input_ids.to(self.tower.device)
        parts = [self.tower(part).pooler_output for part in tokens.split(CAPTIONS_AT_ONCE)]
        return functional.normalize(torch.cat(parts), dim=1)
