"""The papers' claims and ours, each as a figure that is above zero if the claim is true."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from rlcap.report.bootstrap import Bootstrap, Draws
from rlcap.report.gate import CONFIDENT, gate_figures, has_gate
from rlcap.report.names import HUANG, REN
from rlcap.report.published import published_cider, published_sweep
from rlcap.report.results import Result, Scored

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
ON_S3 = ("s3", "s3_over_more_s2")
SHARE = "share"  # the unit of a share minus a half


@dataclass(frozen=True)
class Claim:
    id: str
    paper: str
    text: str
    measure: str
    variants: tuple[str, ...]
    draws: Draws
    photos: int
    theirs: float | None = None  # None where the paper gives no figure
    expected: float | None = None  # the same share of our baseline as theirs is of the paper's
    untested: str = ""  # why these results cannot speak to it
    unit: str = "CIDEr"


def find_claims(results: Mapping[str, Result], bootstrap: Bootstrap) -> list[Claim]:
    """Those whose variants these results have."""
    claims = [*_comparisons(COMPARISONS, results)]
    if "ren_full" in results:
        claims += _on_lambda(results["ren_full"])
    if "sl" in results:
        claims += _on_beams(results["sl"], results.get("ren_full"))
    if "ca_s3" in results and has_gate(results["ca_s3"]):
        claims += _on_the_gate(results["ca_s3"], bootstrap)
    return sorted(claims, key=lambda claim: claim.paper != REN)


def find_changes(results: Mapping[str, Result], bootstrap: Bootstrap) -> list[Claim]:
    """Our own claims, which are judged apart from the papers'."""
    claims = [*_comparisons(CHANGES, results)]
    if "ca_sparse" in results and has_gate(result := results["ca_sparse"]):
        rarely, *_ = _on_the_gate(result, bootstrap)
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
            yield Claim(
                name,
                paper,
                text,
                f"{first.cider_name}: {better} − {worse}",
                (better, worse),
                first.own.cider - second.own.cider,
                len(first.ids),
                *_papers(high, low, second.own.cider),
                _untested(name, first, second),
            )


def _papers(
    high: float | None, low: float | None, baseline: Draws
) -> tuple[float | None, float | None]:
    """The paper's difference, and what it comes to on our baseline."""
    if high is None or low is None:
        return None, None
    return high - low, (high / low - 1) * float(baseline[:, 0].mean())


def _untested(claim: str, method: Result, control: Result) -> str:
    """One seed in which the runs and the decoders set the two apart makes it a test."""
    apart = set(method.lineage) ^ set(control.lineage)
    if claim not in ON_S3 and not method.is_idle("ca_s2"):
        apart -= {"ca_s3"}  # S2 has trained the gate
    # A run's parent may have kept its start, and so may an ensemble's member: they still differ.
    idle = {run: None for side in (method, control) for run in side.runs if side.is_idle(run)}
    off = [control, method] if method.runs[0] == control.runs[0] else [control]
    reasons = [f"{run} kept its starting weights" for run in idle if run in apart]
    return "; ".join([*reasons, *filter(None, map(_chose_off, off))])


def _chose_off(result: Result) -> str:
    return result.off and f"{result.name} chose {result.off}"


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
            f"{full.cider_name} of ren_full: λ {at} − λ {at_end}, "
            "validation's best inside and at an end",
            (full.name,),
            inside - end,
            len(full.ids),
            *_papers(max(paper.values()), max(paper[0], paper[1]), end),
        )
    yield Claim(
        "policy_over_value",
        REN,
        "The policy alone beats the value alone",
        f"{full.cider_name} of ren_full: λ 1 − λ 0",
        (full.name,),
        sweep[1].cider - sweep[0].cider,
        len(full.ids),
        *_papers(paper[1], paper[0], sweep[0].cider),
    )


def _validated_best(points: list[Scored]) -> tuple[Draws, str]:
    """Seed by seed, its CIDEr and its λ. The best on the scored split would owe that to luck."""
    picks = [points[i] for i in np.array([point.val_cider for point in points]).argmax(axis=0)]
    weights = "/".join(f"{pick.policy_weight:g}" for pick in picks)
    return np.stack([pick.cider[seed] for seed, pick in enumerate(picks)]), weights


def _on_beams(sl: Result, full: Result | None) -> Iterator[Claim]:
    def loss(result: Result, beams: list[float]) -> tuple[Draws, float | None, float | None]:
        """From the narrowest beam to the widest: ours, the paper's, and the latter on our scale."""
        narrow, wide = (result.sweeps["beam"][end(beams)].cider for end in (min, max))
        paper = published_sweep("ren_4", result.name)
        return narrow - wide, *_papers(paper.get(min(beams)), paper.get(max(beams)), wide)

    beams, photos = list(sl.sweeps.get("beam", {})), len(sl.ids)
    if len(as_theirs := [b for b in beams if b in published_sweep("ren_4", sl.name)]) > 1:
        beams = as_theirs
    if len(beams) > 1:
        measure = f"{sl.cider_name} of sl: beam {min(beams)} − beam {max(beams)}"
        ours, theirs, expected = loss(sl, beams)
        text = "Wide beams hurt SL"
        yield Claim("wide_beams_hurt", REN, text, measure, ("sl",), ours, photos, theirs, expected)
    beams = [beam for beam in beams if full and beam in full.sweeps.get("beam", {})]
    if full and len(beams) > 1:
        (of_sl, *papers_sl), (of_full, *papers_full) = loss(sl, beams), loss(full, beams)
        theirs, expected = (
            None if a is None or b is None else a - b
            for a, b in zip(papers_sl, papers_full, strict=True)
        )
        yield Claim(
            "less_hurt_by_beams",
            REN,
            "Lookahead is less hurt by wide beams",
            f"{sl.cider_name} lost from beam {min(beams)} to {max(beams)}: sl − ren_full",
            (sl.name, full.name),
            of_sl - of_full,
            photos,
            theirs,
            expected,
            _chose_off(full),
        )


def _on_the_gate(result: Result, bootstrap: Bootstrap) -> Iterator[Claim]:
    """The paper says these in words alone. Each is read as "in more than half of the steps"."""
    figures, sure = gate_figures(result, bootstrap), f"with a confidence of {CONFIDENT} or more"
    shares = {
        "looks_rarely": ("The gate looks rarely", "on the sentinel", 1 - figures["visual_share"]),
        "a1_confident": ("A1, the gate, is confident", sure, figures["gate_confident"]),
        "a2_confident": ("A2, the word agent, is confident", sure, figures["word_confident"]),
    }
    for name, (text, which, share) in shares.items():
        measure, photos = f"{result.name}: the share of steps {which} − 0.5", len(result.ids)
        yield Claim(name, HUANG, text, measure, (result.name,), share - 0.5, photos, unit=SHARE)
