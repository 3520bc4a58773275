"""Caption the chosen split with one entry of `variants`, and score it."""

import sys
from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Evaluation, Variant
from rlcap.errors import clean_exit
from rlcap.evaluation import evaluate_variant
from rlcap.params import Params

with clean_exit():
    name, params = sys.argv[1], Params()
    variant = params.get(f"variants.{name}", Variant)
    evaluate_variant(
        variant,
        params.get("eval", Evaluation),
        prepared=Path("data/prepared"),
        features=Path(f"data/features/{variant.features}.h5"),
        captions_file=Path(f"reports/captions/{name}.json"),
        metrics_file=Path(f"reports/metrics/{name}.json"),
    )
