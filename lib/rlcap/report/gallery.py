"""Choose the figures that these results allow, and render each with its caption."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from rlcap.errors import UserError, warn
from rlcap.report.bootstrap import PhotoId
from rlcap.report.figures import PICTURE_SIZE, as_png, plain_text
from rlcap.report.figures.curves import curves_key, draw_curves, read_panels, run_titles
from rlcap.report.figures.examples import draw_examples
from rlcap.report.figures.gate import draw_gate
from rlcap.report.figures.lookahead import draw_lookahead, overruled_steps
from rlcap.report.figures.looks import draw_looks
from rlcap.report.figures.sweeps import draw_sweeps
from rlcap.report.photos import Photos
from rlcap.report.results import Result
from rlcap.settings.base import AUTO
from rlcap.settings.report import GateFigure, LookaheadFigure, Report
from rlcap.settings.runs import Run


@dataclass(frozen=True)
class RenderedFigure:
    name: str
    title: str
    caption: str
    png: bytes


def draw_all(
    runs: Mapping[str, Run],
    results: Mapping[str, Result],
    photos: Photos,
    settings: Report,
    reports: Path,
) -> Iterator[RenderedFigure]:
    """All but the sweeps and the looks show the first seed."""
    with plain_text():
        panels = list(read_panels(runs, run_titles(runs, results), reports))
        yield _render("curves", "Training", curves_key(panels), draw_curves(panels))
        if any(result.sweeps for result in results.values()):
            caption = "The bands are 95% intervals, for each point alone."
            yield _render("sweeps", "The decoders' settings", caption, draw_sweeps(results))
        if result := _variant_to_draw(results, settings.lookahead, "candidates", "lookahead"):
            yield _lookahead_figure(result, photos, settings.lookahead)
        if "sl" in results and "ren_full" in results:
            yield _render(
                "ren_figure_4",
                "Ren et al., Figure 4: SL and the full model",
                f"The photos whose {results['sl'].cider_name} differs most, each with its first "
                "reference. These are the extremes, not typical cases.",
                draw_examples(results["sl"], results["ren_full"], photos),
            )
        if curves := {name: r for name, r in results.items() if r.seeds[0].get("looks")}:
            caption = (
                "The learned gate has its threshold moved, so that it looks less or more. "
                "The same model then runs with a random and a periodic gate that look as often."
            )
            yield _render("looks", "What the gate's choices are worth", caption, draw_looks(curves))
        if result := _variant_to_draw(results, settings.gate, "attention", "gate"):
            yield _gate_figure(result, photos, settings.gate)


def _render(name: str, title: str, caption: str, figure: Figure) -> RenderedFigure:
    return RenderedFigure(name, title, caption, as_png(figure))


def _variant_to_draw(
    results: Mapping[str, Result], settings: LookaheadFigure | GateFigure, needs: str, key: str
) -> Result | None:
    """The variant that the settings name, if its recorded steps have the field `needs`."""
    name = settings.variant
    if name not in results and name == type(settings).variant:  # a study need not have the default
        return None
    suitable = [n for n, r in results.items() if any(needs in s for s in r.seeds[0]["steps"][:1])]
    if name not in suitable and suitable:
        warn(f"report.{key}.variant: no figure, as {name} is none of: {', '.join(suitable)}")
    return results[name] if name in suitable else None


def _photo_index(result: Result, photo: PhotoId, key: str) -> int:
    ids = list(map(str, result.ids))
    if str(photo) not in ids:
        raise UserError(
            f"params.yaml: report.{key}.photo: the {result.signature['split']} split has no photo "
            f"{photo}; give {AUTO}, or an id such as {ids[0]}"
        )
    return ids.index(str(photo))


def _lookahead_figure(result: Result, photos: Photos, settings: LookaheadFigure) -> RenderedFigure:
    steps, weights = (
        result.seeds[0]["steps"],
        getattr(result.main.decoders[0], "score_weights", (1, 0)),
    )
    indices: Sequence[int] = range(len(steps))
    if settings.photo != AUTO:
        indices = [_photo_index(result, settings.photo, "lookahead")]
    if settings.step == AUTO:
        overruled = ((i, t) for i in indices for t in overruled_steps(steps[i], weights))
        index, step = next(overruled, (indices[0], 1))
    else:
        step = int(settings.step)
        lengths = {i: len(steps[i]["words"]) for i in indices}
        if step > max(lengths.values()):
            raise UserError(
                f"params.yaml: report.lookahead.step: must be at most {max(lengths.values())}, "
                f"the caption's length with EOS, not {step}"
            )
        index = next(i for i, length in lengths.items() if length >= step)
    photo = result.ids[index]
    caption = (
        f"{result.name} on photo {photo}: the policy's likeliest words, and their values. "
        "The word chosen is marked. It is that of the beam that won in the end, "
        "so it need not have this step's best score."
    )
    if not any(overruled_steps(each, weights) for each in steps):
        caption += f" The critic overruled no word in any of the {len(steps):,} captions."
    elif not overruled_steps(steps[index], weights):
        caption += " The critic overruled no word of this caption."
    elif settings.step == AUTO:
        caption += " This is the first step at which the value overruled the policy."
    figure = draw_lookahead(photos.picture(photo, PICTURE_SIZE), steps[index], step, weights)
    return _render("ren_figure_1", "Ren et al., Figure 1: a step of lookahead", caption, figure)


def _gate_figure(result: Result, photos: Photos, settings: GateFigure) -> RenderedFigure:
    index = 0 if settings.photo == AUTO else _photo_index(result, settings.photo, "gate")
    photo = result.ids[index]
    caption = (
        f"{result.name} on photo {photo}. Above: A2's word and its confidence. Below: A1's action "
        "and its confidence. At V it consults the lit regions, most of all the framed one. "
        "At S it consults the sentinel, and no region."
    )
    figure = draw_gate(photos.picture(photo, PICTURE_SIZE), result.seeds[0]["steps"][index])
    return _render("huang_figure_2", "Huang et al., Figure 2: the two agents", caption, figure)
