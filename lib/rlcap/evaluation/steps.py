"""What happened at each step of each caption, as JSON, for the gate's and lookahead's figures."""

import math
from typing import Any

import torch
from torch import Tensor

from rlcap.data.batches import Dataset
from rlcap.decoding.search import Search
from rlcap.evaluation.trace import Trace, trace
from rlcap.models.policy import VISUAL
from rlcap.text.subwords import Subwords
from rlcap.text.vocabulary import PAD, Vocabulary

PHOTOS_AT_ONCE = 250


def describe_steps(
    search: Search, dataset: Dataset, tokens: Tensor, in_full: bool
) -> list[dict[str, Any]]:
    """An entry for each photo, or none if there is neither a gate nor lookahead to describe.

    Attention and candidates take much room, and are kept only `in_full`.
    """
    # One step of one photo shows what there is.
    seen = trace(search, dataset.features(torch.arange(1)), tokens[:1, :1].to(dataset.device))
    if seen.gate_action is None and (seen.candidates is None or not in_full):
        return []
    photos = []
    for index in dataset.in_order(PHOTOS_AT_ONCE):
        seen = trace(search, dataset.features(index), tokens[index].to(dataset.device))
        for row, place in enumerate(index.tolist()):
            boxes = None
            if in_full and seen.gate_action is not None:
                boxes = dataset.store.read([dataset.rows[place]], regions=True).boxes
            photos.append(describe(seen, row, tokens[place], dataset.spelling, boxes, in_full))
    return photos


def describe(
    seen: Trace,
    row: int,
    tokens: Tensor,
    vocabulary: Vocabulary | Subwords,
    boxes: Tensor | None,
    with_candidates: bool,
) -> dict[str, Any]:
    """One photo's steps. Its attention is kept if its `boxes`, (1, regions, 4), are given."""
    own = row, tokens != PAD
    photo = {
        "words": [vocabulary.spell(token) for token in tokens[own[1]].tolist()],
        "confidence": _rounded(seen.log_prob[own].exp()),
    }
    if seen.gate_action is not None and seen.gate_log_prob is not None:
        photo["visual"] = (seen.gate_action[own] == VISUAL).tolist()
        photo["gate_confidence"] = _rounded(seen.gate_log_prob[own].exp())
    if boxes is not None and seen.attention is not None:
        photo["boxes"] = _rounded(boxes[0])
        photo["attention"] = _rounded(seen.attention[own][:, : boxes.size(1)])
    if with_candidates and seen.candidates is not None:
        assert seen.candidate_log_prob is not None and seen.candidate_value is not None
        columns = seen.candidate_log_prob[own], seen.candidate_value[own]
        steps = zip(seen.candidates[own].tolist(), *map(_rounded, columns), strict=True)
        photo["candidates"] = [
            [(vocabulary.spell(w), p, v) for w, p, v in zip(*step, strict=True) if math.isfinite(p)]
            for step in steps
        ]
    return photo


def _rounded(values: Tensor) -> list[Any]:
    return values.double().round(decimals=4).tolist()
