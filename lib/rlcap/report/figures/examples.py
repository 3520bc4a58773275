"""Figure 4 of Ren et al.: where the full model gains most on SL, and where it loses most."""

import textwrap

from matplotlib.figure import Figure

from rlcap.report.figures import BLUE, ORANGE
from rlcap.report.photos import Photos
from rlcap.report.results import Result

EACH_WAY, CHARACTERS, MOST_LINES = 4, 44, 3


def extremes(base: Result, full: Result) -> tuple[list[tuple[int, float]], ...]:
    """The gains and the losses, each as a photo's place in `full` and its change in CIDEr."""
    before = dict(zip(base.ids, base.photo_cider, strict=True))
    pairs = enumerate(zip(full.ids, full.photo_cider, strict=True))
    changes = [(place, score - before[photo]) for place, (photo, score) in pairs if photo in before]
    changes.sort(key=lambda change: -abs(change[1]))
    return [c for c in changes if c[1] > 0][:EACH_WAY], [c for c in changes if c[1] < 0][:EACH_WAY]


def draw_examples(base: Result, full: Result, photos: Photos) -> Figure:
    columns = dict(zip(("Largest gains", "Worst losses"), extremes(base, full), strict=True))
    rows = max(1, *map(len, columns.values()))
    figure = Figure(figsize=(12, 1.9 * rows + 0.4), layout="constrained")
    before = dict(zip(base.ids, base.captions, strict=True))
    halves = figure.add_gridspec(1, 2)
    for side, (title, changes) in enumerate(columns.items()):
        half = figure.add_subfigure(halves[side])
        half.suptitle(title if changes else f"{title}: none", weight="bold")
        grid = half.add_gridspec(rows, 2, width_ratios=[1, 2.2])
        for row, (place, change) in enumerate(changes):
            photo, axes = full.ids[place], half.add_subplot(grid[row, 0])
            axes.imshow(photos.picture(photo, 320))
            axes.set(xticks=[], yticks=[], xlabel=f"CIDEr {change:+.2f}")
            axes = half.add_subplot(grid[row, 1])
            axes.axis("off")
            lines = [
                (f"Reference: {photos.references[photo][0]}", "black"),
                (f"SL: {before[photo]}", BLUE),
                (f"Full: {full.captions[place]}", ORANGE),
            ]
            top = 0
            for text, colour in lines:
                wrapped = textwrap.wrap(text, CHARACTERS, max_lines=MOST_LINES, placeholder=" …")
                axes.annotate(
                    "\n".join(wrapped),
                    (0, 1),
                    (0, -top),
                    "axes fraction",
                    "offset points",
                    va="top",
                    color=colour,
                    in_layout=False,
                )
                top += 12 * len(wrapped) + 4
    return figure
