"""Figure 4 of Ren et al.: where the full model gains most on SL, and where it loses most."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rlcap.report.figures import BLUE, ORANGE
from rlcap.report.figures.lettering import RIGHT_TO_LEFT, wrap
from rlcap.report.fonts import is_right_to_left, special_characters
from rlcap.report.photos import Photos
from rlcap.report.results import Result

EACH_WAY, CHARACTERS, MOST_LINES = 4, 44, 3
LABELS = {"Reference": "black", "SL": BLUE, "Full": ORANGE}
LINE, TALL_LINE = 12, 16  # points; many scripts stack marks above and below their letters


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
    before = dict(zip(base.ids, base.captions, strict=True))
    captions = {
        place: (
            photos.references[full.ids[place]][0],
            before[full.ids[place]],
            full.captions[place],
        )
        for changes in columns.values()
        for place, _ in changes
    }
    everything = " ".join(map(" ".join, captions.values()))
    tall, mirrored = bool(special_characters(everything)), is_right_to_left(everything)
    figure = Figure(figsize=(12, (2.3 if tall else 1.9) * rows + 0.4), layout="constrained")
    halves = figure.add_gridspec(1, 2)
    for side, (title, changes) in enumerate(columns.items()):
        half = figure.add_subfigure(halves[side])
        half.suptitle(title if changes else f"{title}: none", weight="bold")
        # The photo stands where its captions start.
        grid = half.add_gridspec(rows, 2, width_ratios=[2.2, 1] if mirrored else [1, 2.2])
        for row, (place, change) in enumerate(changes):
            axes = half.add_subplot(grid[row, int(mirrored)])
            axes.imshow(photos.picture(full.ids[place], 320))
            axes.set(xticks=[], yticks=[], xlabel=f"{full.cider_name} {change:+.2f}")
            axes = half.add_subplot(grid[row, int(not mirrored)])
            _write_captions(axes, captions[place], tall)
    return figure


def _write_captions(axes: Axes, captions: tuple[str, ...], tall: bool) -> None:
    axes.axis("off")
    top = 0
    for (label, colour), caption in zip(LABELS.items(), captions, strict=True):
        rtl = is_right_to_left(caption)
        lines = wrap(f"{label}:{RIGHT_TO_LEFT * rtl} {caption}", CHARACTERS, MOST_LINES, rtl)
        # Matplotlib would space tall lines by their ink, and so unevenly.
        blocks = lines if tall else ["\n".join(lines)]
        for number, block in enumerate(blocks, start=1):
            axes.annotate(
                block,
                (int(rtl), 1),
                (0, -top - number * TALL_LINE * tall),
                "axes fraction",
                "offset points",
                ha="right" if rtl else "left",
                va="baseline" if tall else "top",
                color=colour,
                in_layout=False,
            )
        top += (TALL_LINE if tall else LINE) * len(lines) + 4
