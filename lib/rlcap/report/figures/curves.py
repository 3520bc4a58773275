"""The validation curves: a panel for each model's stages, and one for each term of a reward."""

import csv
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rlcap.files import read_json, read_text
from rlcap.metrics.base import score_named
from rlcap.report.results import Result
from rlcap.settings.runs import Run

MAX_COLUMNS = 4
WIDTH, HEIGHT = 3.0, 2.0  # inches of a panel, with its margins
LEFT, RIGHT, BELOW, ABOVE = 0.85, 0.1, 0.5, 0.3
HEADING, MIN_WIDTH = 0.3, 4.6  # inches that the heading needs
TITLE_LENGTH = 32
ROLES = {"ranking": "Embedding of", "value": "Critic of"}
OBJECTIVES = {"scst": "SCST", "actor_critic": "actor-critic", "alternating": "SCST in turns"}
LABELS = {"mean_recall": "mean recall", "r_squared": "R²"}
MEANINGS = {
    "mean_recall": "Mean recall is how often an embedding ranks a caption's photo, or a photo's "
    "caption, among its first 1, 5 or 10.",
    "r_squared": "R² is the share of the reward's variance that a critic foresees.",
}


class Curve(NamedTuple):
    run: str
    objective: str
    key: str  # of the validation score
    scores: dict[int, float]  # by epoch
    kept: int


class Panel(NamedTuple):
    title: str
    stages: list[Curve]  # of a model, or a single one for a term of a reward


def draw_curves(panels: Sequence[Panel]) -> Figure:
    columns = min(MAX_COLUMNS, len(panels))
    panel_rows = math.ceil(len(panels) / columns)
    width, height = max(WIDTH * columns, MIN_WIDTH), HEIGHT * panel_rows + HEADING
    figure = Figure(figsize=(width, height))
    heading = "Validation after each epoch; the ring marks the weights kept"
    figure.suptitle(heading, y=1 - 0.08 / height, size="medium")
    # By hand, since a layout engine takes seconds to measure so many panels.
    cell = width / columns
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        left, bottom = column * cell + LEFT, (panel_rows - 1 - row) * HEIGHT + BELOW
        w, h = cell - LEFT - RIGHT, HEIGHT - BELOW - ABOVE
        axes = figure.add_axes((left / width, bottom / height, w / width, h / height))
        _draw_panel(axes, panel)
    return figure


def curves_key(panels: Sequence[Panel]) -> str:
    """What a reader needs to know of the panels that are drawn."""
    curves = [c for panel in panels for c in panel.stages if not c.key.endswith("_reward")]
    text = ["Each run's score on validation, and each term of a reward that has several."]
    if any(len(panel.stages) > 1 for panel in panels):
        text.append(
            "A later stage starts at the epoch that was kept, at times with another decoder."
        )
    text += [meaning for key, meaning in MEANINGS.items() if any(p.key == key for p in curves)]
    if fallen := dict.fromkeys(
        run
        for run, _, key, scores, kept in curves
        if scores[kept] < scores[0] and not score_named(key).lower_is_better
    ):
        text.append(
            f"The ring lies below the start in {', '.join(fallen)}: a run that pays for its looks, "
            "or keeps its last epoch, does not go back to its start."
        )
    return " ".join(text)


def read_panels(
    runs: Mapping[str, Run], titles: Mapping[str, str], reports: Path
) -> Iterator[Panel]:
    """A run shares a panel with the runs that led to it, as far as they have the same score."""
    curves = {name: list(_curves(name, run.objective, reports)) for name, run in runs.items()}
    parents = {name: Path(run.parent).name for name, run in runs.items() if run.parent}
    continued = {
        run: parent
        for run, parent in parents.items()
        if parent in curves and curves[parent][0].key == curves[run][0].key
    }

    def stages(run: str) -> list[Curve]:
        return [*(stages(continued[run]) if run in continued else []), curves[run][0]]

    for run, (_, *terms) in curves.items():
        if run not in continued.values():
            yield Panel(titles.get(run, run), stages(run))
        yield from (Panel(titles.get(run, run), [term]) for term in terms)


def run_titles(runs: Mapping[str, Run], results: Mapping[str, Result]) -> dict[str, str]:
    """In the tables' words: the label of a run's variant, or its part in the first to need it."""
    titles: dict[str, str] = {}
    for result in (results[name] for name in (*runs, *results) if name in results):
        for run in result.lineage.keys() - titles.keys():
            role = ROLES.get(runs[run].objective, "Part of")
            titles[run] = result.label if run == result.runs[0] else f"{role} {result.label}"
    return titles | {name: r.label for name, r in results.items() if name == r.runs[0]}


def _curves(run: str, objective: str, reports: Path) -> Iterator[Curve]:
    """The score that chose its epoch, and then each term of its reward, if it has several."""
    rows = list(csv.DictReader(read_text(reports / "curves" / f"{run}.csv").splitlines()))
    summary = read_json(reports / "training" / f"{run}.json")
    run += " (trained on val)" * summary.get("trained_on_val", False)
    first, *others = (column for column in rows[0] if column.startswith("val_"))
    for column in (first, *(each for each in others if re.fullmatch("val_.+_reward", each))):
        scores = {int(row["epoch"]): float(row[column]) for row in rows}
        yield Curve(run, objective, column.removeprefix("val_"), scores, summary["best_epoch"])


def _label(key: str) -> str:
    if key.endswith("_reward"):
        return f"reward: {key.removesuffix('_reward')}"
    return LABELS.get(key) or score_named(key).label


def _draw_panel(axes: Axes, panel: Panel) -> None:
    start, shown, stages, key = 0, [], panel.stages, panel.stages[-1].key
    for run, objective, _, scores, kept in stages:
        label = f"{run}: {OBJECTIVES.get(objective, objective.replace('_', ' '))}"
        axes.plot([start + epoch for epoch in scores], [*scores.values()], marker=".", label=label)
        axes.plot(start + kept, scores[kept], "ko", markersize=10, fillstyle="none", zorder=3)
        shown += [score for epoch, score in scores.items() if start + epoch > 0 or epoch == kept]
        start += kept
    title = panel.title[: TITLE_LENGTH - 1] + "…" if panel.title[TITLE_LENGTH:] else panel.title
    axes.set_title(title, y=1, size="medium")
    axes.set(xlabel="epoch", ylabel=_label(key))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.margins(0.08, 0.12)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", fontsize="xx-small", handlelength=1, labelspacing=0.2)
    if len(stages) > 1 or key == "r_squared":
        # An untrained network scores so low that it would flatten the rest.
        shown += [0.0] * (key == "r_squared")
        margin = 0.12 * (max(shown) - min(shown)) or 1
        axes.set_ylim(min(shown) - margin, max(shown) + margin)
