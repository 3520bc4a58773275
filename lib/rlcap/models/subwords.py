"""The tokenizer of a pretrained policy."""

from functools import cache
from typing import Any

from rlcap.errors import UserError
from rlcap.models.smolvlm import model_file
from rlcap.runtime.hub import brief
from rlcap.settings.networks import Network, PretrainedNetwork
from rlcap.text.subwords import Subwords
from rlcap.text.vocabulary import Vocabulary


@cache
def load_pieces(model: str, revision: str | None) -> Any:
    """The tokenizer. To it, a caption that spells a special token is text."""
    from tokenizers import Tokenizer

    path = model_file(model, revision, "tokenizer.json")
    try:
        pieces = Tokenizer.from_file(str(path))
    except Exception as error:  # the only class that it raises
        raise UserError(f"{path}: not a tokenizer: {brief(error)}") from None
    pieces.no_padding()
    pieces.no_truncation()
    pieces.encode_special_tokens = True
    return pieces


def subwords_of(policy: Network | None, vocabulary: Vocabulary) -> Subwords | None:
    if not isinstance(policy, PretrainedNetwork):
        return None
    return Subwords(load_pieces(policy.model, policy.revision), vocabulary)
