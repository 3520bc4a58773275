import math
import random
from statistics import NormalDist, fmean

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu

from rlcap.report.bootstrap import Bootstrap, Estimate
from rlcap.scoring.scorers import count


def mean_of(bootstrap, ids, *seeds):
    counts = [{"cider": np.column_stack([values, np.ones(len(values))])} for values in seeds]
    return bootstrap.scores(ids, counts)["cider"]


def test_the_interval_of_a_share_is_the_binomials():
    ids = list(range(50))
    estimate = Estimate.of(mean_of(Bootstrap(ids, 20000), ids, [1] * 15 + [0] * 35))
    below = np.cumsum([math.comb(50, k) * 0.3**k * 0.7 ** (50 - k) for k in range(51)])
    exact = np.searchsorted(below, [0.025, 0.975]) / 50
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((0.3, *exact))


def test_the_interval_of_a_mean_is_the_normal_one():
    values, ids = np.random.default_rng(1).normal(3, 2, 1000), list(range(1000))
    estimate = Estimate.of(mean_of(Bootstrap(ids, 5000), ids, values))
    half = NormalDist().inv_cdf(0.975) * values.std() / math.sqrt(1000)
    sides = estimate.value - estimate.low, estimate.high - estimate.value
    assert sides == pytest.approx((half, half), rel=0.05)


def test_one_in_twenty_true_ties_gets_a_verdict():
    ids, draw = list(range(200)), np.random.default_rng(2)
    bootstrap = Bootstrap(ids, 500)
    ties = (mean_of(bootstrap, ids, draw.normal(size=200)) for _ in range(1000))
    wrong = [Estimate.of(tie).verdict != "not distinguishable" for tie in ties]
    assert fmean(wrong) == pytest.approx(0.05, abs=0.02)


def test_pairing_follows_the_photos_and_sees_a_shift_that_separate_intervals_hide():
    values, ids = np.random.default_rng(3).uniform(0, 5, 100), list(range(100))
    bootstrap = Bootstrap(ids, 500)
    base, better = (
        mean_of(bootstrap, ids, values),
        mean_of(bootstrap, ids[::-1], values[::-1] + 0.01),
    )
    assert Estimate.of(better).low < Estimate.of(base).high
    gain = Estimate.of(better - base)
    assert (gain.low, gain.high) == pytest.approx((0.01, 0.01))
    verdicts = [Estimate.of(draws).verdict for draws in (better - base, base - better, base - base)]
    assert verdicts == ["holds", "reversed", "not distinguishable"]


def test_seeds_give_the_mean_and_the_spread_and_stay_out_of_the_interval():
    draws = mean_of(Bootstrap("abc", 100), "abc", [1] * 3, [2] * 3, [6] * 3)
    assert Estimate.of(draws) == Estimate(3, 3, 3, pytest.approx(math.sqrt(7)))
    assert Estimate.of(draws[:1]).spread is None


def test_a_photo_that_a_variant_lacks_does_not_count_as_zero():
    estimate = Estimate.of(mean_of(Bootstrap(range(30), 100), range(29), [2] * 29))
    assert estimate == Estimate(2, 2, 2)


def test_each_resamples_bleu_is_pycocoevalcaps_on_that_corpus():
    draw = random.Random(0)

    def caption(longest):
        return " ".join(draw.choices(["cat", "dog", "runs"], k=draw.randint(1, longest)))

    ids = [f"{i:02}" for i in range(30)]
    candidates = {i: caption(9) for i in ids}
    references = {i: [caption(14) for _ in range(draw.randint(1, 3))] for i in ids}
    bootstrap = Bootstrap(ids, 20)
    scores = bootstrap.scores(ids, [count(candidates, references, ["bleu"])])
    assert len(set(scores["bleu_4"][0])) == 21
    for resample, weights in enumerate(bootstrap.weights):
        drawn = dict(enumerate(np.repeat(ids, weights.astype(int))))
        assert len(drawn) == len(ids)
        truth = {n: references[i] for n, i in drawn.items()}
        corpus, sentences = Bleu(4).compute_score(
            truth, {n: [candidates[i]] for n, i in drawn.items()}, 0
        )
        assert [scores[f"bleu_{n}"][0, resample] for n in (1, 2, 3, 4)] == pytest.approx(corpus)
        assert fmean(sentences[3]) != pytest.approx(corpus[3], abs=0.001)
