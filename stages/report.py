"""Make the tables, the claims, the figures and the page from the variants' results."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Report, Run, Variant
from rlcap.params import Params
from rlcap.report.build import build_report

params = Params()
build_report(
    params.get("runs", dict[str, Run]),
    params.get("variants", dict[str, Variant]),
    params.get("headline", str),
    params.get("report", Report),
    data=Path("data"),
    reports=Path("reports"),
)
