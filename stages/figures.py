"""Draw the runs' validation curves."""

from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Run
from rlcap.errors import clean_exit
from rlcap.params import Params
from rlcap.report.curves import write_curves

with clean_exit():
    write_curves(list(Params().get("runs", dict[str, Run])), Path("reports"))
