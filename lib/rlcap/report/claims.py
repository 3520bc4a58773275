"""The papers' claims and ours, each as a statistic that is positive if the claim is true."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rlcap.report.bootstrap import Bootstrap, Draws
from rlcap.report.gate import CONFIDENCE_THRESHOLD, gate_statistics, has_gate
from rlcap.report.names import HUANG, REN
from rlcap.report.published import published_cider, published_sweep
from rlcap.report.results import DecoderScores, Result

# By id: the paper, the claim, the variant that it calls better, and the one that it calls worse.
COMPARISONS = {
    "reranking": (REN, "Reranking by the embedding helps", "sl_embed", "sl"),
    "reranking_beyond_length": (REN, "Reranking beats a bonus per word", "sl_embed", "sl_length"),
    "lookahead": (REN, "Lookahead helps", "sl_rawvn", "sl"),
    "beyond_length": (REN, "Lookahead beats a constant value", "ren_full", "ren_const_value"),
    "actor_critic": (REN, "Actor-critic adds to lookahead", "ren_full", "sl_rawvn"),
    "full_over_sl": (REN, "The full model beats SL", "ren_full", "sl"),
    "full_over_embed": (REN, "The full model beats reranking alone", "ren_full", "sl_embed"),
    "over_hid_vn": (REN, "A separate value network beats hid-VN", "ren_full", "hid_vn"),
    "over_hid_im_vn": (REN, "A separate value network beats hid-Im-VN", "ren_full", "hid_im_vn"),
    "over_soft_ada": (HUANG, "The hard gate beats the soft one", "ca_s3", "soft_ada"),
    "over_updown": (HUANG, "The hard gate beats Up-Down", "ca_s3", "updown"),
    "over_att2all": (HUANG, "The hard gate beats Att2all", "ca_s3", "att2all"),
    "s2": (HUANG, "S2 helps", "ca_s2", "ca_s1"),
    "s3": (HUANG, "S3 helps", "ca_s3", "ca_s2"),
    "s3_over_more_s2": (HUANG, "S3 beats as many more epochs of S2", "ca_s3", "ca_s2_long"),
    "ensemble": (HUANG, "The ensemble helps", "ca_ensemble", "ca_s3"),
}
OURS = "ours"
# The same for our changes to the papers' methods.
CHANGES = {
    "our_lookahead": (OURS, "Our lookahead beats a bonus per word", "sl_advantage", "sl_length"),
    "our_lookahead_over_rescoring": (
        OURS,
        "Our lookahead beats rescoring the finished beams",
        "sl_advantage",
        "sl_rescore",
    ),
    "our_actor_critic": (
        OURS,
        "Our actor-critic adds to our lookahead",
        "ren_plus",
        "sl_advantage",
    ),
    "ren_plus": (OURS, "Ren+ beats a bonus per word", "ren_plus", "sl_length"),
    "ren_plus_over_full": (OURS, "Ren+ beats Ren's full model", "ren_plus", "ren_full"),
    "ren_plus_over_rescoring": (OURS, "Ren+ beats rescoring", "ren_plus", "sl_rescore"),
    "clipped": (OURS, "The clipped objective beats a bonus per word", "sl_clipped", "sl_length"),
    "priced_s3": (OURS, "With a price on looks, S3 beats more S2", "ca_sparse", "ca_sparse_long"),
}
S3_CLAIMS = ("s3", "s3_over_more_s2")
SHARE = "share"  # the unit of the claims that compare a share with 0.5


@dataclass(frozen=True)
class Claim:
    id: str
    paper: str
    text: str
    measure: str
    variants: tuple[str, ...]
    draws: Draws
    photos: int
    paper_difference: float | None = None  # None where the paper gives no figure
    expected: float | None = None  # the paper's relative gain, applied to our baseline
    untested_reason: str = ""  # why these results cannot test it
    unit: str = "CIDEr"


def find_claims(results: Mapping[str, Result], bootstrap: Bootstrap) -> list[Claim]:
    """The papers' claims whose variants are all among the results."""
    claims = [*_comparisons(COMPARISONS, results)]
    if "ren_full" in results:
        claims += _lambda_claims(results["ren_full"])
    if "sl" in results:
        claims += _beam_claims(results["sl"], results.get("ren_full"))
    if "ca_s3" in results and has_gate(results["ca_s3"]):
        claims += _gate_claims(results["ca_s3"], bootstrap)
    return sorted(claims, key=lambda claim: claim.paper != REN)


def find_our_claims(results: Mapping[str, Result], bootstrap: Bootstrap) -> list[Claim]:
    """Our own claims, which are judged apart from the papers'."""
    claims = [*_comparisons(CHANGES, results)]
    if "ca_sparse" in results and has_gate(result := results["ca_sparse"]):
        rarely, *_ = _gate_claims(result, bootstrap)
        text = "With a price on looks, the gate looks rarely"
        claims.append(replace(rarely, id="priced_gate", paper=OURS, text=text))
    return claims


def _comparisons(
    pairs: Mapping[str, tuple[str, str, str, str]], results: Mapping[str, Result]
) -> Iterator[Claim]:
    for name, (paper, text, better, worse) in pairs.items():
        if better in results and worse in results:
            first, second = results[better], results[worse]
            high, low = published_cider(better), published_cider(worse)
            draws = first.minus(second)
            is_cut = len(draws) < max(len(first.seeds), len(second.seeds))
            yield Claim(
                name,
                paper,
                text,
                f"{first.cider_name}: {better} − {worse}{', in the first seed' * is_cut}",
                (better, worse),
                draws,
                len(first.ids),
                *_paper_and_expected(high, low, second.main.cider),
                _why_untested(name, first, second),
            )


def _paper_and_expected(
    high: float | None, low: float | None, baseline: Draws
) -> tuple[float | None, float | None]:
    """The paper's difference, and the same relative gain on our baseline."""
    if high is None or low is None:
        return None, None
    return high - low, (high / low - 1) * float(baseline[:, 0].mean())


def _why_untested(claim: str, method: Result, control: Result) -> str:
    """Why the method does not differ from its control in any seed. Empty if it does."""
    differing = set(method.lineage) ^ set(control.lineage)
    if claim not in S3_CLAIMS and not method.never_improved("ca_s2"):
        differing -= {"ca_s3"}  # S2 has trained the gate
    # Only the variants' own runs count: a parent or a further ensemble member may keep its start.
    sides = (method, control)
    unchanged = {run: None for s in sides for run in s.runs if s.never_improved(run)}
    # With another policy and another decoder than its control, a method is more than its decoder.
    alike = method.runs[0] == control.runs[0] or len({s.main.decoders[0].method for s in sides}) < 2
    tuned = [control, method] if alike else [control]
    reasons = [f"{run} kept its starting weights" for run in unchanged if run in differing]
    return "; ".join([*reasons, *filter(None, map(_why_disabled, tuned))])


def _why_disabled(result: Result) -> str:
    return result.disabled_by and f"{result.name} chose {result.disabled_by}"


def _lambda_claims(full: Result) -> Iterator[Claim]:
    sweep, paper = full.sweeps.get("policy_weight", {}), published_sweep("ren_3", full.name)
    if not {0, 1} <= sweep.keys():
        return
    inner = [point for weight, point in sweep.items() if 0 < weight < 1]
    if inner:
        inside, inside_lambda = _best_on_validation(inner)
        end, end_lambda = _best_on_validation([sweep[0], sweep[1]])
        yield Claim(
            "interior_lambda",
            REN,
            "The best λ is interior",
            f"{full.cider_name} of ren_full: λ {inside_lambda} − λ {end_lambda}, "
            "validation's best inside and at an end",
            (full.name,),
            inside - end,
            len(full.ids),
            *_paper_and_expected(max(paper.values()), max(paper[0], paper[1]), end),
        )
    yield Claim(
        "policy_over_value",
        REN,
        "The policy alone beats the value alone",
        f"{full.cider_name} of ren_full: λ 1 − λ 0",
        (full.name,),
        sweep[1].cider - sweep[0].cider,
        len(full.ids),
        *_paper_and_expected(paper[1], paper[0], sweep[0].cider),
    )


def _best_on_validation(points: list[DecoderScores]) -> tuple[Draws, str]:
    """Each seed's CIDEr at its best λ on validation, and those λ. Choosing on the scored split
    would bias the score upwards.
    """
    picks = [points[i] for i in np.array([point.val_cider for point in points]).argmax(axis=0)]
    weights = "/".join(f"{pick.policy_weight:g}" for pick in picks)
    return np.stack([pick.cider[seed] for seed, pick in enumerate(picks)]), weights


def _beam_claims(sl: Result, full: Result | None) -> Iterator[Claim]:
    def cider_drop(result: Result, beams: list[float]) -> tuple[Draws, float | None, float | None]:
        """From the narrowest beam to the widest: our drop, the paper's, and the expected one."""
        narrow, wide = (result.sweeps["beam"][end(beams)].cider for end in (min, max))
        paper = published_sweep("ren_4", result.name)
        high, low = paper.get(min(beams)), paper.get(max(beams))
        return narrow - wide, *_paper_and_expected(high, low, wide)

    beams, photos = list(sl.sweeps.get("beam", {})), len(sl.ids)
    if len(paper_beams := [b for b in beams if b in published_sweep("ren_4", sl.name)]) > 1:
        beams = paper_beams
    if len(beams) > 1:
        measure = f"{sl.cider_name} of sl: beam {min(beams)} − beam {max(beams)}"
        drop, in_paper, expected = cider_drop(sl, beams)
        text = "Wide beams hurt SL"
        yield Claim(
            "wide_beams_hurt", REN, text, measure, ("sl",), drop, photos, in_paper, expected
        )
    beams = [beam for beam in beams if full and beam in full.sweeps.get("beam", {})]
    if full and len(beams) > 1:
        sl_drop, *papers_sl = cider_drop(sl, beams)
        full_drop, *papers_full = cider_drop(full, beams)
        in_paper, expected = (
            None if a is None or b is None else a - b
            for a, b in zip(papers_sl, papers_full, strict=True)
        )
        yield Claim(
            "less_hurt_by_beams",
            REN,
            "Lookahead is less hurt by wide beams",
            f"{sl.cider_name} lost from beam {min(beams)} to {max(beams)}: sl − ren_full",
            (sl.name, full.name),
            sl_drop - full_drop,
            photos,
            in_paper,
            expected,
            _why_disabled(full),
        )


def _gate_claims(result: Result, bootstrap: Bootstrap) -> Iterator[Claim]:
    """The paper gives no figures for these. We read each as "in more than half of the steps"."""
    gate = gate_statistics(result, bootstrap)
    confident = f"with a confidence of {CONFIDENCE_THRESHOLD} or more"
    shares = {
        "looks_rarely": ("The gate looks rarely", "on the sentinel", 1 - gate["visual_share"]),
        "a1_confident": ("A1, the gate, is confident", confident, gate["gate_confident"]),
        "a2_confident": ("A2, the word agent, is confident", confident, gate["word_confident"]),
    }
    for name, (text, which, share) in shares.items():
        measure, photos = f"{result.name}: the share of steps {which} − 0.5", len(result.ids)
        yield Claim(name, HUANG, text, measure, (result.name,), share - 0.5, photos, unit=SHARE)
