"""The whole report. It follows the parameters, never the files that happen to lie around."""

from collections.abc import Mapping
from pathlib import Path

from rlcap.errors import UserError, warn
from rlcap.files import atomic, read_json, write_json, write_text
from rlcap.report.claim_tables import claims_table, comparisons_table, gate_tables
from rlcap.report.claims import find_claims
from rlcap.report.formats import write_tables
from rlcap.report.gallery import draw_all
from rlcap.report.page import render_page
from rlcap.report.photos import Photos
from rlcap.report.results import load_results
from rlcap.report.score_tables import paper_tables, results_table, summary_table
from rlcap.settings.report import Report, live_entries, orphans
from rlcap.settings.runs import Run
from rlcap.settings.variants import Variant


def build_report(
    all_runs: Mapping[str, Run],
    all_variants: Mapping[str, Variant],
    headline: str,
    settings: Report,
    data: Path,
    reports: Path,
) -> None:
    runs, variants = live_entries(all_runs, all_variants)
    if keys := orphans(all_runs, all_variants):
        warn(f"left out, as they build on a removed run (remove them too): {keys}")
    if not variants:
        raise UserError("params.yaml: variants: none is left to report on")
    _write_headline(headline, variants, reports)

    results, bootstrap = load_results(runs, variants, settings.resamples, reports)
    claims = claims_table(find_claims(results, bootstrap), results)
    overview = results_table(results)
    facts = next(iter(results.values())).facts
    # Beside a model of one's own photos that tests no claim, the papers' COCO scores only mislead.
    is_own = facts["dataset"] == "custom" and not claims.rows
    tables = [
        *([] if is_own else paper_tables(results)),
        *gate_tables(results, bootstrap, settings.gate.variant),
        overview,
        *comparisons_table(results, headline),
    ]
    write_tables([claims, *tables, summary_table(overview)], reports / "tables")

    bands = (results[name].bands for name in (headline, *results) if name in results)
    photos = Photos(data, facts["split"], next(filter(None, bands), None))
    pictures = list(draw_all(list(runs), results, photos, settings, reports))
    for picture in pictures:
        with atomic(reports / "figures" / f"{picture.name}.png") as partial:
            partial.write_bytes(picture.png)
    page = render_page(claims, tables, pictures, results, photos, settings.photos)
    write_text(reports / "index.html", page)


def _write_headline(headline: str, variants: Mapping[str, Variant], reports: Path) -> None:
    metrics = {}
    if headline in variants:
        metrics = read_json(reports / "metrics" / f"{headline}.json")
    else:
        warn(f"headline: {headline} has been removed, so headline.json has no scores")
    write_json(reports / "headline.json", {"variant": headline, **metrics})
