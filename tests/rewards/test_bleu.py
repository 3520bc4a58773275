import numpy as np
import pytest
import torch
from pycocoevalcap.bleu.bleu_scorer import BleuScorer

from rlcap.rewards.bleu import SentenceBleu
from support import tiny


@pytest.mark.parametrize("words", [2, 6])
def test_each_caption_scores_as_in_pycocoevalcap(words):
    rng = np.random.default_rng(words)

    def caption(longest):
        return rng.integers(1, words + 1, rng.integers(1, longest)).tolist()

    references = [[caption(12) for _ in range(rng.integers(1, 5))] for _ in range(200)]
    captions = [group[-1][: rng.integers(9)] + caption(4) for group in references]
    official = BleuScorer()
    for ids, group in zip(captions, references, strict=True):
        official += (" ".join(map(str, ids)), [" ".join(map(str, each)) for each in group])
    expected = official.compute_score(option="closest")[1][3]

    scores = SentenceBleu(references, torch.device("cpu"))(tiny.padded(captions), torch.arange(200))
    assert max(expected) > 0.9 > 0.01 > min(expected)
    np.testing.assert_allclose(scores, expected, rtol=1e-9)
