"""Caption the chosen split with one entry of `variants`, and score it."""

import sys
from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Evaluation, Seeds, Variant
from rlcap.evaluation.variant import evaluate_variant
from rlcap.params import Params
from rlcap.private import keep_out_of_git

name, params = sys.argv[1], Params()
variant = params.get(f"variants.{name}", Variant)
settings = params.get("eval", Evaluation)
keep_out_of_git(settings.spice_jars)
evaluate_variant(
    name,
    variant,
    params.get("seeds", Seeds),
    settings,
    prepared=Path("data/prepared"),
    features=Path(f"data/features/{variant.features}.h5"),
    reports=Path("reports"),
)
