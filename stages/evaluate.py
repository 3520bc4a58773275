"""Caption `eval.split` and validation with one entry of `variants`, and score both."""

import sys
from pathlib import Path

import checkout  # noqa: F401
from rlcap.evaluation.variant import evaluate_variant
from rlcap.settings.base import Seeds
from rlcap.settings.params import Params
from rlcap.settings.variants import Evaluation, Variant

name, params = sys.argv[1], Params()
variant = params.get(f"variants.{name}", Variant)
evaluate_variant(
    name,
    variant,
    params.get("seeds", Seeds),
    params.get("eval", Evaluation),
    prepared=Path("data/prepared"),
    features=Path(f"data/features/{variant.features}.h5"),
    reports=Path("reports"),
)
