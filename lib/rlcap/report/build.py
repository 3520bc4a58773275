"""Build the report of the runs and variants in the parameters, whatever other files exist."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from rlcap.errors import UserError, warn
from rlcap.files import atomic_write, read_json, write_json, write_text
from rlcap.report.claim_tables import changes_table, claims_table, comparisons_table, gate_tables
from rlcap.report.claims import find_claims, find_our_claims
from rlcap.report.formats import write_tables
from rlcap.report.gallery import draw_all
from rlcap.report.names import dataset_name
from rlcap.report.page import render_page
from rlcap.report.photos import Photos
from rlcap.report.results import Result, load_results
from rlcap.report.score_tables import paper_tables, results_table, summary_table
from rlcap.report.verdicts import judge
from rlcap.settings.base import AUTO
from rlcap.settings.report import Report, orphans, without_orphans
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
    runs, variants = without_orphans(all_runs, all_variants)
    if keys := orphans(all_runs, all_variants):
        warn(f"left out, as they build on a removed run (remove them too): {keys}")
    if not variants:
        raise UserError("params.yaml: variants: none is left to report on")
    _write_headline(headline, variants, reports)

    results, bootstrap = load_results(runs, variants, settings.resamples, reports)
    results = _with_display_names(results, settings, data)
    judged = judge(find_claims(results, bootstrap))
    claims = claims_table(judged, results) if judged else None
    changes = judge(find_our_claims(results, bootstrap))
    signature = next(iter(results.values())).signature
    # The papers' COCO scores would only mislead beside a custom dataset that tests no claim.
    hide_papers = signature["dataset"] == "custom" and not claims
    tables = [
        results_table(list(results.values()), settings.literature),
        *([] if hide_papers else paper_tables(results)),
        *([changes_table(changes, results)] if changes else []),
        *gate_tables(results, bootstrap, settings.gate.variant),
        *comparisons_table(results, headline),
    ]
    summary = summary_table(results.values(), settings.literature)
    write_tables([*filter(None, [claims]), *tables, summary], reports / "tables")

    encoders = [results[name].encoder for name in (headline, *results) if name in results]
    photos = Photos(data, signature["split"], encoders)
    figures = list(draw_all(runs, results, photos, settings, reports))
    for figure in figures:
        with atomic_write(reports / "figures" / f"{figure.name}.png") as partial:
            partial.write_bytes(figure.png)
    page = render_page(claims, tables, figures, results, photos, settings.photos)
    write_text(reports / "index.html", page)


def _with_display_names(
    results: Mapping[str, Result], settings: Report, data: Path
) -> dict[str, Result]:
    """Apply `report.dataset` and `report.names`."""
    if unknown := [name for name in settings.names if name not in results]:
        warn(f"report.names: there is no variant {', '.join(unknown)}")
    dataset = settings.dataset
    if dataset == AUTO:
        label = next(iter(results.values())).signature["dataset"]
        dataset = dataset_name(label, read_json(data / "prepared/photos.json")["root"])
    return {
        name: replace(result, dataset=dataset, label=settings.names.get(name, result.label))
        for name, result in results.items()
    }


def _write_headline(headline: str, variants: Mapping[str, Variant], reports: Path) -> None:
    """Validation scores, since experiments are compared by them. A removed variant has none."""
    metrics = read_json(reports / "validation" / f"{headline}.json") if headline in variants else {}
    write_json(reports / "headline.json", {"variant": headline, **metrics})
