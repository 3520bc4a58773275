"""CIDEr on token ids, fast enough to be the reward at every step.

CIDEr-D (Vedantam et al., 2015) and CIDEr-R (dos Santos et al., 2021) differ in their penalty alone.
"""

import numpy as np
import torch
from torch import Tensor

from rlcap.ngrams.counting import ORDERS, ReferenceMetric, TokenIds, by_step, count, end_to_end
from rlcap.ngrams.frequencies import Frequencies, tabulate

SIGMA = 6.0  # width of CIDEr-D's length penalty, in words
REPETITION = 0.8  # the exponent of CIDEr-R's repetition penalty; its length penalty has the rest
SCALE = 10.0


class CiderD(ReferenceMetric):
    """The references also give the document frequencies."""

    def __init__(self, references: TokenIds, device: torch.device) -> None:
        laid_out = end_to_end(references)
        super().__init__(*laid_out, device)

        def put(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values).to(device)

        keys, idf, norms = zip(*tabulate(*laid_out), strict=True)
        self._frequencies = Frequencies(list(map(put, keys)), [put(part**2) for part in idf])
        self._norms = put(np.stack(norms))  # (orders, references)

    @torch.inference_mode()
    def _score(self, tokens: Tensor, images: Tensor) -> Tensor:
        reference, real, words = self._references(images)
        own = by_step(tokens)
        # For the n-gram of each order that starts at each step: (orders, steps, ..., captions).
        weight = self._frequencies.weigh(own)
        theirs, ours = count(own, words), count(own, own[:, None])
        # An n-gram that the caption holds several times is met that often, so each counts less.
        share = weight[:, :, None] / ours.clamp(min=1)
        dot = (theirs.minimum(ours).mul_(theirs).double().mul_(share)).sum(dim=1)
        norms = (weight[:, :, None] * ours).sum(dim=1).sqrt_() * self._norms[:, reference]
        similarity = dot.div_(norms).nan_to_num_(0).sum(dim=0)  # 0 / 0 where one has no n-grams
        similarity *= self._penalty(tokens, self._lengths[reference], ours[0], theirs[0])
        return similarity.sum(dim=0).div_(real.sum(dim=0)).mul_(SCALE / ORDERS)

    def _penalty(self, tokens: Tensor, lengths: Tensor, ours: Tensor, theirs: Tensor) -> Tensor:
        """(references, captions), as their `lengths` are. `ours` and `theirs` count each step's
        word in its caption and in each reference, (steps, 1 or references, captions)."""
        return _length_factor(tokens.count_nonzero(dim=1) - lengths)


class CiderR(CiderD):
    """For long captions: a gap in length counts as a share of the reference's, and repeats cost."""

    def _penalty(self, tokens: Tensor, lengths: Tensor, ours: Tensor, theirs: Tensor) -> Tensor:
        once = (by_step(tokens)[: len(ours), None] != 0).double() / ours.clamp(min=1)  # each word
        repetition = (once * _repetition(ours, theirs)).sum(dim=0) / once.sum(dim=0).clamp(min=1)
        return _robust_factor(repetition, tokens.count_nonzero(dim=1), lengths)


def cider_type(is_long: bool) -> type[CiderD]:
    return CiderR if is_long else CiderD


def _length_factor(gap: Tensor) -> Tensor:
    """pycocoevalcap counts length in bigrams. That changes the gap only when one side is empty,
    and then the similarity is zero anyway."""
    return gap.double().square_().div_(-2 * SIGMA**2).exp_()


def _repetition(ours: Tensor, theirs: Tensor) -> Tensor:
    """What a word costs, from its two counts. One that the reference lacks may stand once."""
    return (ours - theirs.clamp(min=1)).abs().double().log1p()


def _robust_factor(repetition: Tensor, ours: Tensor, theirs: Tensor) -> Tensor:
    """From the mean cost of a caption's distinct words, its length and the reference's."""
    gap = (ours - theirs).double() / theirs.clamp(min=1)
    return (-REPETITION * repetition - (1 - REPETITION) * gap.square()).exp()


def mutual_cider(tokens: Tensor, scored: int, frequencies: Frequencies) -> Tensor:
    """Entry [i, j] is the CIDEr of caption i, one of the first `scored`, with caption j as its
    one reference. On the CPU. It is CIDEr-R if the frequencies are those of long captions.

    CIDEr clips with min(a, b), which is the number of k for which both a and b reach k. So the
    k-th occurrence of each n-gram gets a column of its own, and all pairs are one matrix product.
    """
    own, captions = by_step(tokens), len(tokens)
    similarity = torch.zeros(scored, captions, dtype=torch.float64)
    gram, base = torch.zeros_like(own, dtype=torch.long), int(tokens.max()) + 1
    for extra, weight in enumerate(frequencies.weigh(own)):  # (steps, captions)
        steps = len(weight)
        gram = (gram[:steps] * base + own[extra : extra + steps]).unique(return_inverse=True)[1]
        step, caption = weight.nonzero(as_tuple=True)
        same = gram[:, caption] == gram[step, caption]
        nth = (same & (torch.arange(steps)[:, None] < step)).sum(dim=0)
        key, value = gram[step, caption] * steps + nth, weight[step, caption] * same.sum(dim=0)
        norms = similarity.new_zeros(captions).index_add_(0, caption, value).sqrt()
        columns = key[caption < scored].unique()
        shared = torch.isin(key, columns)  # no other n-gram adds to a product
        weighted = similarity.new_zeros(captions, len(columns))
        weighted[caption[shared], torch.searchsorted(columns, key[shared])] = value[shared]
        dot = (weighted[:scored] > 0).double() @ weighted.T
        similarity += (dot / norms[:scored].outer(norms)).nan_to_num(0)
    lengths = tokens.count_nonzero(dim=1)
    if frequencies.is_long:
        penalty = _robust_factor(
            _mutual_repetition(tokens, scored), lengths[:scored, None], lengths
        )
    else:
        penalty = _length_factor(lengths[:scored, None] - lengths)
    return similarity * penalty * (SCALE / ORDERS)


def _mutual_repetition(tokens: Tensor, scored: int) -> Tensor:
    """Entry [i, j] is the mean cost of caption i's distinct words, against caption j."""
    words, place = tokens.T.unique(return_inverse=True)
    counts = place.new_zeros(len(words), len(tokens)).scatter_add_(0, place, (tokens.T != 0).long())
    word, caption = counts[:, :scored].nonzero(as_tuple=True)
    costs = _repetition(counts[word, caption, None], counts[word])
    totals = costs.new_zeros(scored, len(tokens)).index_add_(0, caption, costs)
    return totals / caption.bincount(minlength=scored).clamp(min=1)[:, None]
