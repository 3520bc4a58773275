"""One page that holds the whole report, photos included, and loads nothing."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import jinja2

from rlcap.report.fonts import is_right_to_left
from rlcap.report.gallery import Picture
from rlcap.report.names import ABOUT_METRICS, PAPERS
from rlcap.report.page.answers import ranking
from rlcap.report.page.webfonts import web_fonts
from rlcap.report.photos import Photos
from rlcap.report.results import Result, ranked
from rlcap.report.score_tables import caveats
from rlcap.report.table import Table, show
from rlcap.report.verdicts import VERDICTS

THUMBNAIL_SIZE = 192
LEADING = ("model", "against_model", "policy_weight", "beam")  # a phone must show these, and CIDEr


def render_page(
    claims: Table | None,
    tables: Sequence[Table],
    pictures: Sequence[Picture],
    results: Mapping[str, Result],
    photos: Photos,
    most_photos: int,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "show": show}
    environment.tests["right_to_left"] = is_right_to_left
    browser = _browser(results, photos, most_photos)
    texts = sorted(set(_users_text(tables, pictures, browser)))
    first = next(iter(results.values()))
    browser["cider"] = first.cider_name
    # A browser goes by the first word, which may be a Latin name. These need to be told.
    browser["rtl"] = [
        t for t in texts if is_right_to_left(t) and not is_right_to_left(t.split()[0])
    ]
    scored = {metric for result in results.values() for metric in result.own.scores}
    return environment.get_template("index.html").render(
        facts=first.facts,
        dataset=first.dataset,
        photos=len(first.ids),
        seeds=max(len(result.seeds) for result in results.values()),
        ranking=ranking(results),
        metrics={key: text for key, text in ABOUT_METRICS.items() if key in scored},
        metric=first.own.metric,
        cider=first.cider_name,
        papers=PAPERS,
        caveats=caveats(list(results.values())),
        claims=claims,
        verdicts=VERDICTS,
        tables=[_cider_first(table, first.own.metric) for table in tables],
        pictures=pictures,
        browser=browser,
        fonts=web_fonts(" ".join(texts)),
    )


def _cider_first(table: Table, metric: str) -> Table:
    leading = (*LEADING, metric)
    return replace(table, columns=sorted(table.columns, key=lambda c: c.key not in leading))


def _users_text(
    tables: Sequence[Table], pictures: Sequence[Picture], browser: dict[str, Any]
) -> Iterator[str]:
    """Whatever may hold a caption, a word of one, a photo's id or a name that the user gave."""
    for table in tables:
        rows = [*(row for row, _ in table.rows), *table.theirs]
        yield table.title
        yield from (value for row in rows for value in row.values() if isinstance(value, str))
    yield from (picture.caption for picture in pictures)
    for photo in browser["photos"]:
        yield from (photo["id"], *photo["references"])
    for variant in browser["variants"]:
        yield from (caption for caption, _ in variant["captions"])


def _browser(results: Mapping[str, Result], photos: Photos, most: int) -> dict[str, Any]:
    """The split's first photos, and from the best variant down, each one's captions and CIDEr."""
    common = set.intersection(*(set(result.ids) for result in results.values()))
    ids = [photo for photo in photos.references if photo in common][:most]
    variants = []
    for result in ranked(results.values()):
        rounded = (round(score, 3) for score in result.photo_cider)
        own = dict(zip(result.ids, zip(result.captions, rounded, strict=True), strict=True))
        captions = [own[photo] for photo in ids]
        variants.append({"name": result.name, "label": result.label, "captions": captions})
    return {
        "photos": [
            {"id": str(i), "references": photos.references[i], "jpeg": _thumbnail(photos, i)}
            for i in ids
        ],
        "variants": variants,
        "differences": {
            f"{a.name} {b.name}": " ".join(show(b.estimate(b.own.cider - a.own.cider), "+.3f")[:2])
            for a, b in permutations(results.values(), 2)
        },
    }


def _thumbnail(photos: Photos, photo: int | str) -> str:
    jpeg = io.BytesIO()
    photos.picture(photo, THUMBNAIL_SIZE).save(jpeg, "JPEG", quality=70, optimize=True)
    return _base64(jpeg.getvalue())


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")
