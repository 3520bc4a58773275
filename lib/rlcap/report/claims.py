"""The papers' claims, each as a figure that is above zero if the claim is true."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from rlcap.report.bootstrap import Bootstrap, Draws, Estimate
from rlcap.report.gate import CONFIDENT, gate_figures, has_gate
from rlcap.report.published import published_cider, published_sweep
from rlcap.report.results import Result, Scored

REN, HUANG = "Ren et al.", "Huang et al."

# By id: the paper, the claim, the variant that it calls better, and the one that it calls worse.
COMPARISONS = {
    "reranking": (REN, "Reranking by the embedding helps", "sl_embed", "sl"),
    "reranking_beyond_length": (REN, "Reranking beats a length bonus", "sl_embed", "sl_length"),
    "lookahead": (REN, "Lookahead helps", "sl_rawvn", "sl"),
    "beyond_length": (REN, "Lookahead helps beyond a length bonus", "ren_full", "ren_const_value"),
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


@dataclass(frozen=True)
class Claim:
    id: str
    paper: str
    text: str
    measure: str
    variants: tuple[str, ...]
    theirs: float | None  # None where the paper gives no figure
    ours: Estimate


def find_claims(results: Mapping[str, Result], bootstrap: Bootstrap) -> list[Claim]:
    """Those that these results can speak to."""
    claims = [*_comparisons(results)]
    if "ren_full" in results:
        claims += _on_lambda(results["ren_full"])
    if "sl" in results:
        claims += _on_beams(results["sl"], results.get("ren_full"))
    if "ca_s3" in results and has_gate(results["ca_s3"]):
        claims += _on_the_gate(gate_figures(results["ca_s3"], bootstrap))
    return sorted(claims, key=lambda claim: claim.paper != REN)


def _comparisons(results: Mapping[str, Result]) -> Iterator[Claim]:
    for name, (paper, text, better, worse) in COMPARISONS.items():
        if better in results and worse in results:
            high, low = published_cider(better), published_cider(worse)
            theirs = None if high is None or low is None else high - low
            ours = Estimate.of(results[better].own.cider - results[worse].own.cider)
            measure = f"CIDEr: {better} − {worse}"
            yield Claim(name, paper, text, measure, (better, worse), theirs, ours)


def _on_lambda(full: Result) -> Iterator[Claim]:
    sweep, paper = full.sweeps.get("policy_weight", {}), published_sweep("ren_3", full.name)
    if not {0, 1} <= sweep.keys():
        return
    inner = [point for weight, point in sweep.items() if 0 < weight < 1]
    if inner:
        (inside, at), (end, at_end) = _validated_best(inner), _validated_best([sweep[0], sweep[1]])
        yield Claim(
            "interior_lambda",
            REN,
            "The best λ is interior",
            f"CIDEr of ren_full: λ {at} − λ {at_end}, validation's best inside and at an end",
            (full.name,),
            max(paper.values()) - max(paper[0], paper[1]),
            Estimate.of(inside - end),
        )
    yield Claim(
        "policy_over_value",
        REN,
        "The policy alone beats the value alone",
        "CIDEr of ren_full: λ 1 − λ 0",
        (full.name,),
        paper[1] - paper[0],
        Estimate.of(sweep[1].cider - sweep[0].cider),
    )


def _validated_best(points: list[Scored]) -> tuple[Draws, str]:
    """Seed by seed, its CIDEr and its λ. The best on the scored split would owe that to luck."""
    picks = [points[i] for i in np.array([point.val_cider for point in points]).argmax(axis=0)]
    weights = "/".join(f"{pick.policy_weight:g}" for pick in picks)
    return np.stack([pick.cider[seed] for seed, pick in enumerate(picks)]), weights


def _on_beams(sl: Result, full: Result | None) -> Iterator[Claim]:
    def loss(result: Result, beams: list[float]) -> Draws:
        return result.sweeps["beam"][min(beams)].cider - result.sweeps["beam"][max(beams)].cider

    def papers_loss(result: Result, beams: list[float]) -> float | None:
        paper = published_sweep("ren_4", result.name)
        known = {min(beams), max(beams)} <= paper.keys()
        return paper[min(beams)] - paper[max(beams)] if known else None

    beams = list(sl.sweeps.get("beam", {}))
    if beams:
        measure = f"CIDEr of sl: beam {min(beams)} − beam {max(beams)}"
        theirs, ours = papers_loss(sl, beams), Estimate.of(loss(sl, beams))
        yield Claim("wide_beams_hurt", REN, "Wide beams hurt SL", measure, ("sl",), theirs, ours)
    beams = [beam for beam in beams if full and beam in full.sweeps.get("beam", {})]
    if full and len(beams) > 1:
        of_sl, of_full = papers_loss(sl, beams), papers_loss(full, beams)
        yield Claim(
            "less_hurt_by_beams",
            REN,
            "Lookahead is less hurt by wide beams",
            f"CIDEr lost from beam {min(beams)} to {max(beams)}: sl − ren_full",
            (sl.name, full.name),
            None if of_sl is None or of_full is None else of_sl - of_full,
            Estimate.of(loss(sl, beams) - loss(full, beams)),
        )


def _on_the_gate(figures: Mapping[str, Draws]) -> Iterator[Claim]:
    """The paper says these in words alone. Each is read as "in more than half of the steps"."""
    sure = f"with a confidence of {CONFIDENT} or more"
    shares = {
        "looks_rarely": ("The gate looks rarely", "on the sentinel", 1 - figures["visual_share"]),
        "a1_confident": ("A1, the gate, is confident", sure, figures["gate_confident"]),
        "a2_confident": ("A2, the word agent, is confident", sure, figures["word_confident"]),
    }
    for name, (text, which, share) in shares.items():
        measure = f"ca_s3: the share of steps {which} − 0.5"
        yield Claim(name, HUANG, text, measure, ("ca_s3",), None, Estimate.of(share - 0.5))
