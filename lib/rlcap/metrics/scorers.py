"""The official COCO caption metrics: pycocoevalcap's scorers, after our own tokenizer."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from rlcap.config import Metric
from rlcap.errors import UserError, warn
from rlcap.java import require_java
from rlcap.metrics.java_scorers import meteor, spice
from rlcap.metrics.tokenizer import tokenize


def check_metrics(metrics: Sequence[str], spice_jars: Path | None) -> None:
    known = get_args(Metric)
    for metric in metrics:
        if metric not in known:
            raise UserError(f"unknown metric {metric!r}; choose from {', '.join(known)}")
    require_java(metrics, spice_jars)


def score(
    candidates: Mapping[str, str],
    references: Mapping[str, Sequence[str]],
    metrics: Sequence[str],
    spice_jars: Path | None = None,
) -> dict[str, float]:
    """Score raw captions by image id. References of images without a candidate play no part."""
    check_metrics(metrics, spice_jars)
    if not candidates:
        raise UserError("there are no captions to score")
    ours = [" ".join(tokenize(caption)) for caption in candidates.values()]
    theirs = [_tokenize_references(image, references.get(image, ())) for image in candidates]
    truth = dict(enumerate(theirs))
    results = {number: [caption] for number, caption in enumerate(ours)}

    scores: dict[str, float] = {}
    if "bleu" in metrics:
        by_order, _ = Bleu(4).compute_score(truth, results, verbose=0)
        scores |= {f"bleu_{order}": value for order, value in enumerate(by_order, start=1)}
    if "meteor" in metrics:
        scores["meteor"] = meteor(ours, theirs)
    if "rouge_l" in metrics:
        scores["rouge_l"], _ = Rouge().compute_score(truth, results)
    if "cider" in metrics:
        if len(ours) == 1:
            warn("CIDEr needs a corpus to weigh its n-grams; for a single image it is always 0")
        scores["cider"], _ = Cider().compute_score(truth, results)
    if "spice" in metrics and spice_jars is not None:
        scores["spice"] = spice(ours, theirs, spice_jars)
    return {name: float(value) for name, value in scores.items()}


def _tokenize_references(image: str, captions: Sequence[str]) -> list[str]:
    # ROUGE-L would give an empty candidate full marks against an empty reference.
    tokenized = [" ".join(tokens) for tokens in map(tokenize, captions) if tokens]
    if not tokenized:
        raise UserError(f"image {image} has no reference caption with a word in it")
    return tokenized
