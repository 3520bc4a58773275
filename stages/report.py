"""Make the tables, the claims, the figures and the page from the variants' results."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.report.build import build_report
from rlcap.settings.params import Params
from rlcap.settings.report import Report
from rlcap.settings.runs import AnyRun
from rlcap.settings.variants import Variant

params = Params()
build_report(
    params.get("runs", dict[str, AnyRun]),
    params.get("variants", dict[str, Variant]),
    params.get("headline", str),
    params.get("report", Report),
    data=Path("data"),
    reports=Path("reports"),
)
