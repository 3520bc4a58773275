"""One page that holds the whole report, photos included, and loads nothing."""

import base64
import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import jinja2

from rlcap.report.bootstrap import Estimate
from rlcap.report.fonts import is_right_to_left
from rlcap.report.gallery import Picture
from rlcap.report.page.webfonts import web_fonts
from rlcap.report.photos import Photos
from rlcap.report.results import Result
from rlcap.report.table import Table, show

THUMBNAIL_SIZE = 192


def render_page(
    claims: Table,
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
    # A browser goes by the first word, which may be a Latin name. These need to be told.
    browser["rtl"] = [
        t for t in texts if is_right_to_left(t) and not is_right_to_left(t.split()[0])
    ]
    first = next(iter(results.values()))
    return environment.get_template("index.html").render(
        facts=first.facts,
        seeds=len(first.seeds),
        claims=claims,
        verdicts=Counter(row["verdict"] for row, _ in claims.rows),
        tables=tables,
        pictures=pictures,
        browser=browser,
        fonts=web_fonts(" ".join(texts)),
    )


def _users_text(
    tables: Sequence[Table], pictures: Sequence[Picture], browser: dict[str, Any]
) -> Iterator[str]:
    """Whatever may hold a caption, a word of one or a photo's id."""
    for table in tables:
        yield from (
            value for row, _ in table.rows for value in row.values() if isinstance(value, str)
        )
    yield from (picture.caption for picture in pictures)
    for photo in browser["photos"]:
        yield from (photo["id"], *photo["references"])
    for variant in browser["variants"]:
        yield from (caption for caption, _ in variant["captions"])


def _browser(results: Mapping[str, Result], photos: Photos, most: int) -> dict[str, Any]:
    """The split's first photos, and each variant's caption and CIDEr for them."""
    common = set.intersection(*(set(result.ids) for result in results.values()))
    ids = [photo for photo in photos.references if photo in common][:most]
    variants = []
    for name, result in results.items():
        rounded = (round(score, 3) for score in result.photo_cider)
        own = dict(zip(result.ids, zip(result.captions, rounded, strict=True), strict=True))
        variants.append({"name": name, "captions": [own[photo] for photo in ids]})
    return {
        "photos": [
            {"id": str(i), "references": photos.references[i], "jpeg": _thumbnail(photos, i)}
            for i in ids
        ],
        "variants": variants,
        "differences": {
            f"{a.name} {b.name}": " ".join(show(Estimate.of(b.own.cider - a.own.cider), "+.3f"))
            for a, b in permutations(results.values(), 2)
        },
    }


def _thumbnail(photos: Photos, photo: int | str) -> str:
    jpeg = io.BytesIO()
    photos.picture(photo, THUMBNAIL_SIZE).save(jpeg, "JPEG", quality=70, optimize=True)
    return _base64(jpeg.getvalue())


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")
