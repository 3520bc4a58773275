"""Consensus decoding: of a photo's samples, the one that agrees most with the others."""

import torch
from torch import Tensor

from rlcap.data.vocabulary import EOS, PAD
from rlcap.metrics.cider import mutual_cider
from rlcap.metrics.frequencies import Frequencies


def agreement(tokens: Tensor, times: Tensor, frequencies: Frequencies) -> Tensor:
    """Each distinct caption's CIDEr-D with all other samples as its references, (photos, beam).

    `tokens` is (photos, beam, steps), and `times` says how often each was drawn.
    """
    scores = torch.full(times.shape, -torch.inf, dtype=torch.float64)
    words = tokens.masked_fill(tokens == EOS, PAD).cpu()  # as evaluation sees a caption
    for photo, drawn in enumerate(times.cpu().double()):
        real = drawn > 0
        similarity = mutual_cider(words[photo, real], frequencies)
        others = similarity @ drawn[real] - similarity.diagonal()
        scores[photo, real] = others / (drawn.sum() - 1).clamp(min=1)
    return scores.to(tokens.device)
