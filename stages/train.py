"""Train one entry of `runs`."""

import sys
from pathlib import Path

import checkout  # noqa: F401
from rlcap.runtime.distributed import relaunch
from rlcap.settings.base import Precision, Seeds
from rlcap.settings.params import Params
from rlcap.settings.runs import AnyRun
from rlcap.training.live import live_curves
from rlcap.training.restore import restore_seeds
from rlcap.training.seeds import train_run

name, params = sys.argv[1], Params()
run = params.get(f"runs.{name}", AnyRun)
seeds, precision = params.get("seeds", Seeds), params.get("precision", Precision)
relaunch()
prepared, features = Path("data/prepared"), Path(f"data/features/{run.features}.h5")
train_run(name, run, seeds, precision, prepared, features, live_curves, restore_seeds)
