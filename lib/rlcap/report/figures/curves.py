"""The validation curves: a panel for each run."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rlcap.files import read_json, read_text

PANELS_ACROSS = 4
LABELS = {"val_cider": "CIDEr", "val_mean_recall": "mean recall", "val_r_squared": "R²"}


def draw_curves(runs: Sequence[str], reports: Path) -> Figure:
    across = min(PANELS_ACROSS, len(runs))
    down = math.ceil(len(runs) / across)
    figure = Figure(figsize=(3.0 * across, 2.0 * down + 0.3), layout="constrained")
    figure.suptitle("Validation after each epoch; the ring marks the weights kept", size="medium")
    for place, run in enumerate(runs, start=1):
        _draw_run(figure.add_subplot(down, across, place), run, reports)
    return figure


def _draw_run(axes: Axes, run: str, reports: Path) -> None:
    rows = list(csv.DictReader(read_text(reports / "curves" / f"{run}.csv").splitlines()))
    scores = {int(row["epoch"]): float(row["score"]) for row in rows}
    kept = read_json(reports / "training" / f"{run}.json")["best_epoch"]
    chooser = next(column for column in rows[0] if column.startswith("val_"))
    axes.plot(list(scores), list(scores.values()), marker=".")
    axes.plot(kept, scores[kept], marker="o", markersize=10, fillstyle="none", color="black")
    axes.set(title=run, xlabel="epoch", ylabel=LABELS[chooser])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.margins(0.08, 0.12)
    axes.grid(alpha=0.3)
    if chooser == "val_r_squared" and len(scores) > 1:
        # An untrained network's R² lies so far below zero that it would flatten the rest.
        shown = [0.0, scores[kept], *(score for epoch, score in scores.items() if epoch > 0)]
        margin = 0.12 * (max(shown) - min(shown)) or 1
        axes.set_ylim(min(shown) - margin, max(shown) + margin)
