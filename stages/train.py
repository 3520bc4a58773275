"""Train one entry of `runs`."""

import sys
from pathlib import Path

import checkout  # noqa: F401
from rlcap.config import Precision, Run, Seeds
from rlcap.distributed import relaunch
from rlcap.params import Params
from rlcap.training.run import train_run

name, params = sys.argv[1], Params()
run, seeds = params.get(f"runs.{name}", Run), params.get("seeds", Seeds)
precision: Precision = params.get("precision", Precision)  # type: ignore[arg-type]
relaunch()
train_run(
    run,
    seeds,
    precision,
    prepared=Path("data/prepared"),
    features=Path(f"data/features/{run.features}.h5"),
    folder=Path(f"models/{name}"),
    curve=Path(f"reports/curves/{name}.csv"),
    summary=Path(f"reports/training/{name}.json"),
)
