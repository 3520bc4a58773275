"""Verdicts on simulated studies whose truth is known, and on results made to order."""

from collections import Counter

import numpy as np
import pytest

from rlcap.report.bootstrap import Bootstrap
from rlcap.report.claims import COMPARISONS, Claim
from rlcap.report.estimate import Estimate
from rlcap.report.verdicts import judge
from support.results import Results

PHOTOS, STUDIES = 200, 300
BOOTSTRAP = Bootstrap(range(PHOTOS), 1000)
VARIANTS = sorted({name for _, _, *pair in COMPARISONS.values() for name in pair})
ERROR = 0.4 * (2 / PHOTOS) ** 0.5  # of a difference, with one seed and no variation between seeds


def studies(seeds, between_seeds, truth=None, expected=None):
    """The papers' comparisons, on skewed scores. Seeds vary far more in some variants."""
    draw = np.random.default_rng(0)
    for _ in range(STUDIES):
        ease = draw.gamma(1, 0.5, PHOTOS)
        draws = {}
        for name in VARIANTS:
            scores = ease + draw.gamma(1, 0.15, PHOTOS) + draw.gamma(1, 0.37, (seeds, PHOTOS))
            scores += draw.normal(size=(seeds, 1)) * between_seeds * draw.lognormal(0, 0.5)
            draws[name] = scores @ BOOTSTRAP.weights.T / PHOTOS + (truth or {}).get(name, 0)
        yield [
            Claim(key, "", "", "", (a, b), draws[a] - draws[b], PHOTOS, expected=expected)
            for key, (_, _, a, b) in COMPARISONS.items()
        ]


def verdicts(claims):
    return {each.claim.id: each.verdict for each in judge(claims)}


@pytest.mark.parametrize(
    ("seeds", "between_seeds"), [(1, 0), (2, 0.1), (3, 0), (3, 0.05), (3, 0.5)]
)
def test_without_true_effects_at_most_one_study_in_twenty_has_a_false_verdict(seeds, between_seeds):
    corrected = plain = 0
    for claims in studies(seeds, between_seeds):
        corrected += bool({"holds", "reversed"} & set(verdicts(claims).values()))
        photo_variance = (each.draws.mean(axis=0, keepdims=True) for each in claims)
        plain += any(Estimate.of(draws, PHOTOS).excludes_zero for draws in photo_variance)
    assert corrected / STUDIES <= 0.06 and plain / STUDIES > 0.4


@pytest.mark.parametrize(("seeds", "between_seeds"), [(1, 0), (3, 0.01)])
def test_a_real_effect_is_found(seeds, between_seeds):
    truth = {"ca_s1": -6 * ERROR, "hid_vn": 6 * ERROR}
    found = Counter()
    for claims in studies(seeds, between_seeds, truth):
        found.update(verdicts(claims).items())
    assert min(found["s2", "holds"], found["over_hid_vn", "reversed"]) > 0.8 * STUDIES


def test_an_effect_of_the_papers_size_is_ruled_out_only_if_it_is_absent_and_would_show():
    def share(truth, expected):
        found = [verdicts(claims)["s2"] for claims in studies(1, 0, {"ca_s1": -truth}, expected)]
        return found.count("ruled out") / STUDIES

    assert share(0, 5 * ERROR) > 0.9 and max(share(0, ERROR / 2), share(ERROR, ERROR)) < 0.02


def test_the_adjusted_p_values_are_holms_and_each_interval_agrees_with_its_verdict():
    noise = np.random.default_rng(0).normal(size=20_000)
    noise /= noise.std(ddof=1)
    claims = [
        Claim(str(z), "", "", "", (), np.array([[z, *noise]]), 10**9)
        for z in (2.054, -2.807, 2.432, 2.170, 0.674)  # p: 0.04, 0.005, 0.015, 0.03, 0.5
    ]
    judged = judge(
        [*claims, Claim("idle", "", "", "", (), claims[0].draws, 9, untested_reason="why")]
    )
    assert [each.p_value for each in judged] == [
        *(pytest.approx(p, rel=0.01) for p in (0.09, 0.025, 0.06, 0.09, 0.5)),
        None,
    ]
    assert [each.verdict[:3] for each in judged] == ["inc", "rev", "inc", "inc", "inc", "not"]
    assert [each.estimate.excludes_zero for each in judged[:5]] == [
        False,
        True,
        False,
        False,
        False,
    ]


def test_the_papers_effect_is_taken_relative_to_its_baseline(tmp_path):
    """S2 gains 9% in the paper. On a baseline of 0.1 that is too little to rule out."""
    results = Results(tmp_path, only=("ca_s1", "ca_s2"))
    for baseline, verdict in ((1, "ruled out"), (0.1, "inconclusive")):
        for name, wobble in (("ca_s1", 0), ("ca_s2", 0.1)):
            with results.details(name) as details:
                rows = [[baseline + wobble * (-1) ** photo, 1] for photo in range(40)]
                details["seeds"][0]["counts"]["cider"] = rows
        assert results.verdicts() == {"s2": verdict}


@pytest.mark.parametrize(
    ("run", "claims"),
    [
        ("ca_s2_long", {"s3_over_more_s2"}),
        ("ca_s3", {"s3", "s3_over_more_s2"}),
        ("updown", {"over_updown"}),
        ("ca_s2", {"s2"}),
        ("ca_s2_b", set()),
        ("value", {"lookahead"}),
        (
            "ren_full",
            {"actor_critic", "full_over_sl", "full_over_embed", "over_hid_vn", "over_hid_im_vn"},
        ),
    ],
)
def test_a_claim_is_not_tested_by_a_run_that_kept_its_start(tmp_path, run, claims):
    results, reason = Results(tmp_path, seeds=2), f"{run} kept its starting weights"
    results.set_best_epochs(run, 0, 0)
    assert {claim for claim, found in results.verdicts().items() if found == reason} == claims
    results.set_best_epochs(run, 0, 1)
    assert reason not in results.verdicts().values()


@pytest.mark.parametrize(
    ("name", "setting", "claim", "chose"),
    [
        ("ren_const_value", {"policy_weight": 1}, "beyond_length", "λ = 1"),
        ("ren_full", {"policy_weight": 1}, "over_hid_im_vn", "λ = 1"),
        ("hid_vn", {"policy_weight": 1}, "over_hid_vn", "λ = 1"),
        ("sl_length", {"word_bonus": 0}, "reranking_beyond_length", "no bonus"),
        ("sl_embed", {"beam": 1}, "reranking", "a beam of 1"),
    ],
)
def test_nor_by_a_variant_that_turned_itself_off(tmp_path, name, setting, claim, chose):
    results = Results(tmp_path)
    with results.details(name) as details:
        details["seeds"][0]["decoder"] |= setting
    assert results.verdicts()[claim] == f"{name} chose {chose}"
