"""Gather the variants' metrics into the results table."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Variant
from rlcap.errors import clean_exit
from rlcap.params import Params
from rlcap.report.table import write_results

with clean_exit():
    params = Params()
    variants = params.get("variants", dict[str, Variant])
    print(write_results(variants, params.get("headline", str), Path("reports")))
