"""Consensus decoding: of a photo's samples, the one that agrees most with the others."""

from typing import NamedTuple

import torch
from torch import Tensor

from rlcap.ngrams.cider import mutual_cider
from rlcap.ngrams.frequencies import Frequencies
from rlcap.text.subwords import Subwords
from rlcap.text.vocabulary import EOS, PAD


class Samples(NamedTuple):
    tokens: Tensor  # (photos, places, steps): each distinct caption once
    times: Tensor  # (photos, places): how often it was drawn; 0 for an empty place


def agreement(
    candidates: Samples,
    voters: Samples | None,
    frequencies: Frequencies,
    subwords: Subwords | None = None,
) -> Tensor:
    """Each candidate's CIDEr, (photos, places), with the `voters` as its references, or else
    with all other candidates."""
    groups = [candidates] if voters is None else [candidates, voters]
    tokens, times = (torch.cat(parts, dim=1).cpu() for parts in zip(*groups, strict=True))
    if subwords:
        tokens = subwords.as_words(tokens.flatten(0, 1)).unflatten(0, times.shape)
    words = tokens.masked_fill(tokens == EOS, PAD)  # as evaluation sees a caption
    scores = torch.full(candidates.times.shape, -torch.inf, dtype=torch.float64)
    for photo, drawn in enumerate(times):
        real = drawn > 0
        own = real[: scores.size(1)]
        count, votes = int(own.sum()), drawn[real].double()
        similarity = mutual_cider(words[photo, real], count, frequencies)
        if voters is None:
            scores[photo, own] = (similarity @ votes - similarity.diagonal()) / (votes.sum() - 1)
        else:
            scores[photo, own] = similarity[:, count:] @ votes[count:] / votes[count:].sum()
    return scores.to(candidates.tokens.device)
