"""Choosing λ and the beam's width on the validation split."""

from collections.abc import Callable
from dataclasses import replace

from rlcap.config import Choices, Decoder

Trials = dict[str, dict[Decoder, float]]  # for each setting with a choice: the validation scores


def choose_decoder(
    choices: Choices, validate: Callable[[Decoder], float]
) -> tuple[Decoder, Trials]:
    """λ at the first beam listed, then the beam at that λ. A tie goes to the value listed first."""
    best, trials = choices.first, {}
    for setting in ("policy_weight", "beam"):
        decoders = [replace(best, **{setting: value}) for value in choices.options(setting)]
        if len(decoders) > 1:
            scores = trials[setting] = {decoder: validate(decoder) for decoder in decoders}
            best = max(scores, key=scores.__getitem__)
    return best, trials
