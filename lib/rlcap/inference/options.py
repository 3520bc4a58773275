"""The decoder that a model's own becomes under the options of `Captioner` or `rlcap caption`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from rlcap.errors import UserError
from rlcap.settings.base import build
from rlcap.settings.decoders import DECODERS, AnyDecoder, Decoder, StoredDecoder

SAMPLES = {"nucleus": 1, "consensus": 100}  # where the model's own `beam` means something else
BEAM = 3
IMPLIED = {"critic": "lookahead", "embedding": "rerank", "constant": "constant"}  # by an option


def decoder_for(own: Decoder, options: Mapping[str, Any]) -> Decoder:
    """It keeps those of the model's settings that mean the same to the method."""
    implied = (IMPLIED[name] for name in options if name in IMPLIED and not _uses(own.method, name))
    method = options.get("method", next(implied, own.method))
    method = build(StoredDecoder, {"method": method}, "the decoder:").method
    changes = {key: options[key] for key in options if key not in IMPLIED} | {"method": method}
    unused = [name for name in options if name in IMPLIED and not _uses(method, name)]
    if unused := unused + DECODERS.foreign(changes):
        raise UserError(f"{unused[0]} has no effect on the {method} decoder")

    kept = asdict(own) | {"method": method}
    if method != own.method and {method, own.method} & SAMPLES.keys():
        kept["beam"] = SAMPLES.get(method, BEAM)
    if changes.get("beam") == 1:  # greedy, whatever ranking the model's own beams have
        kept = {key: kept[key] for key in kept if key not in ("length_penalty", "word_bonus")}
    decoder: Decoder = build(AnyDecoder, DECODERS.own(kept) | changes, "the decoder:")
    return decoder


def _uses(method: str, option: str) -> bool:
    return option == ("constant" if method == "constant" else DECODERS.types[method].consults)
