"""Choosing a decoder's settings on the validation split."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from rlcap import distributed
from rlcap.config import TUNABLE, Choices, Decoder
from rlcap.data.batches import Dataset
from rlcap.files import read_versioned, value_digest, write_json

FORMAT = 1
TUNING = "tuning.json"  # in a model's folder

Trials = dict[str, dict[Decoder, float]]  # for each setting with a choice: the validation scores


def choose_decoder(
    choices: Choices, validate: Callable[[Decoder], float]
) -> tuple[Decoder, Trials]:
    """One setting after the other, and the beam last. A tie goes to the value listed first."""
    best, trials = choices.first, {}
    for setting in TUNABLE:
        decoders = [replace(best, **{setting: value}) for value in choices.options(setting)]
        if len(decoders) > 1:
            scores = trials[setting] = {decoder: validate(decoder) for decoder in decoders}
            best = max(scores, key=scores.__getitem__)
    return best, trials


class KnownScores:
    """One model's validation CIDEr by decoder, in a file, so that none is decoded twice."""

    def __init__(self, path: Path, val: Dataset) -> None:
        texts = [(example.id, example.tokens) for example in val.examples]
        self._data = value_digest([val.store.fingerprint, texts])
        self.scores: dict[Decoder, float] = {}
        if path.exists() and (stored := read_versioned(path, FORMAT))["data"] == self._data:
            self.scores = {Decoder(**each["decoder"]): each["cider"] for each in stored["trials"]}

    def save(self, path: Path) -> None:
        trials = [{"decoder": asdict(each), "cider": cider} for each, cider in self.scores.items()]
        if distributed.is_first():
            write_json(path, {"format": FORMAT, "data": self._data, "trials": trials})
