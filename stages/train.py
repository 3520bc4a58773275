"""Train one entry of `runs`."""

import sys
from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Run, Seeds
from rlcap.distributed import relaunch
from rlcap.errors import clean_exit
from rlcap.params import Params
from rlcap.training.run import train_run

with clean_exit():
    name, params = sys.argv[1], Params()
    run, seeds = params.get(f"runs.{name}", Run), params.get("seeds", Seeds)
    relaunch()
    train_run(
        run,
        seeds,
        prepared=Path("data/prepared"),
        features=Path(f"data/features/{run.features}.h5"),
        folder=Path(f"models/{name}"),
        curve=Path(f"reports/curves/{name}.csv"),
        summary=Path(f"reports/training/{name}.json"),
    )
