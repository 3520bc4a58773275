"""CIDEr-R, written plainly on top of pycocoevalcap's cosine."""

import math
from collections import Counter
from statistics import fmean, geometric_mean

from pycocoevalcap.cider.cider_scorer import CiderScorer


def text(words):
    return " ".join(map(str, words))


def plain_cider_r(caption, references, corpus):
    """All are lists of words. `corpus` has each image's references, and gives the frequencies."""
    if not caption:
        return 0.0
    weights = CiderScorer()
    for own in corpus:
        weights += ("", list(map(text, own)))
    weights.compute_doc_freq()

    def against(reference):
        scorer = CiderScorer(text(caption), [text(reference)], sigma=math.inf)
        for _ in corpus[1:]:  # it takes log N from the number of its entries
            scorer += ("", [""])
        scorer.document_frequency = weights.document_frequency
        theirs = Counter(reference)
        repetition = geometric_mean(
            1 / (1 + abs(times - theirs[word])) if word in theirs else 1 / times
            for word, times in Counter(caption).items()
        )
        length = math.exp(-((len(caption) - len(reference)) ** 2) / len(reference) ** 2)
        return scorer.compute_cider()[0] * repetition**0.8 * length**0.2

    return fmean(against(reference) if reference else 0 for reference in references)
