"""The report as one self-contained HTML page, photos included."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import jinja2

from rlcap.metrics.base import in_order, score_named
from rlcap.report.fonts import is_right_to_left
from rlcap.report.gallery import RenderedFigure
from rlcap.report.names import PAPERS
from rlcap.report.page.ranking import ranking
from rlcap.report.page.webfonts import web_fonts
from rlcap.report.photos import Photos
from rlcap.report.results import Result, ranked
from rlcap.report.score_tables import caveats
from rlcap.report.table import Table, show
from rlcap.report.verdicts import VERDICTS

THUMBNAIL_SIZE = 192
# A phone must show these, and CIDEr, without scrolling.
LEADING_COLUMNS = ("model", "against_model", "policy_weight", "beam")


def render_page(
    claims: Table | None,
    tables: Sequence[Table],
    figures: Sequence[RenderedFigure],
    results: Mapping[str, Result],
    photos: Photos,
    max_photos: int,
) -> str:
    templates = ("index.html", "style.css", "browser.js")  # by name, so that the plan sees them
    environment = jinja2.Environment(
        loader=jinja2.DictLoader(
            {n: Path(__file__).with_name(n).read_text("utf-8") for n in templates}
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "show": show}
    environment.tests["right_to_left"] = is_right_to_left
    browser = _photo_browser(results, photos, max_photos)
    texts = sorted(set(_user_texts(tables, figures, browser)))
    first = next(iter(results.values()))
    browser["cider"] = first.cider_name
    # dir="auto" goes by the first word, so list the texts for which that is wrong.
    browser["rtl"] = [
        t for t in texts if is_right_to_left(t) and not is_right_to_left(t.split()[0])
    ]
    scored = in_order(key for result in results.values() for key in result.main.scores)
    return environment.get_template("index.html").render(
        signature=first.signature,
        dataset=first.dataset,
        photos=len(first.ids),
        seeds=max(len(result.seeds) for result in results.values()),
        single=[result.name for result in results.values() if result.has_one_seed],
        ranking=ranking(results),
        metrics={key: about for key in scored if (about := score_named(key).about)},
        metric=first.main.metric,
        cider=first.cider_name,
        papers=PAPERS,
        caveats=caveats(list(results.values())),
        claims=claims,
        verdicts=VERDICTS,
        tables=[_cider_first(table, first.main.metric) for table in tables],
        figures=figures,
        browser=browser,
        fonts=web_fonts(" ".join(texts)),
    )


def _cider_first(table: Table, metric: str) -> Table:
    leading = (*LEADING_COLUMNS, metric)
    return replace(table, columns=sorted(table.columns, key=lambda c: c.key not in leading))


def _user_texts(
    tables: Sequence[Table], figures: Sequence[RenderedFigure], browser: dict[str, Any]
) -> Iterator[str]:
    """Whatever may hold a caption, a word of one, a photo's id or a name that the user gave."""
    for table in tables:
        rows = [*(row for row, _ in table.rows), *table.published_rows]
        yield table.title
        yield from (value for row in rows for value in row.values() if isinstance(value, str))
    yield from (figure.caption for figure in figures)
    for photo in browser["photos"]:
        yield from (photo["id"], *photo["references"])
    for variant in browser["variants"]:
        yield from (caption for caption, _ in variant["captions"])


def _photo_browser(results: Mapping[str, Result], photos: Photos, limit: int) -> dict[str, Any]:
    """The data for `browser.js`: the first photos, and each variant's captions with their CIDEr."""
    common = set.intersection(*(set(result.ids) for result in results.values()))
    ids = [photo for photo in photos.references if photo in common][:limit]
    variants = []
    for result in ranked(results.values()):
        rounded = (round(score, 3) for score in result.per_photo_cider)
        by_photo = dict(zip(result.ids, zip(result.captions, rounded, strict=True), strict=True))
        captions = [by_photo[photo] for photo in ids]
        variants.append({"name": result.name, "label": result.label, "captions": captions})
    return {
        "photos": [
            {"id": str(i), "references": photos.references[i], "jpeg": _thumbnail(photos, i)}
            for i in ids
        ],
        "variants": variants,
        "differences": {
            f"{a.name} {b.name}": _difference(a, b) for a, b in permutations(results.values(), 2)
        },
    }


def _difference(a: Result, b: Result) -> str:
    cell = show(b.estimate(b.minus(a)), "+.3f")
    return f"{cell.text} {cell.interval}"


def _thumbnail(photos: Photos, photo: int | str) -> str:
    jpeg = io.BytesIO()
    photos.picture(photo, THUMBNAIL_SIZE).save(jpeg, "JPEG", quality=70, optimize=True)
    return _base64(jpeg.getvalue())


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")
