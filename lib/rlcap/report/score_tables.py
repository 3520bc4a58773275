"""The tables of scores: every variant's, and those of the two papers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from rlcap.data.splits import leaks_note
from rlcap.metrics.base import in_order, is_score, score_named
from rlcap.report.names import TOO_LONG
from rlcap.report.published import published
from rlcap.report.results import DecoderScores, Result, ranked
from rlcap.report.table import Column, Row, Signature, Table
from rlcap.settings.decoders import NucleusDecoder
from rlcap.settings.encoders import VISION_TRANSFORMERS
from rlcap.settings.report import LiteratureRow

STATISTICS = (
    Column("words", "Words", ".1f"),
    Column("distinct", "Distinct", ".1%", in_latex=False),
    Column("copied", "Copied", ".1%", in_latex=False),
    Column("bad_endings", "Bad endings", ".1%", in_latex=False),
)
VARIANT = Column("variant", "Variant", in_latex=False)
DECODER = Column("decoder", "Decoder", in_latex=False)
MODEL, SOURCE = Column("model", "Model"), Column("source", "Source")

TITLES = {
    "ren_1": "Ren et al., Table 1: the full model and earlier methods",
    "ren_2": "Ren et al., Table 2: what each part adds",
    "ren_3": "Ren et al., Table 3: the policy's weight λ",
    "ren_4": "Ren et al., Table 4: the beam's width",
    "huang_1": "Huang et al., Table 1: the cascaded agents and their baselines",
    "huang_2": "Huang et al., Table 2: the three stages",
}
CONTROLS = {"ren_2": ("ren_const_value", "sl_length"), "huang_2": ("ca_s2_long",)}
SWEEPS = {"ren_3": Column("policy_weight", "λ", "g"), "ren_4": Column("beam", "Beam", "g")}

PAPER_ROWS_NOTE = (
    "Rows that name the paper as their source hold its figures on COCO, not our results."
)
LITERATURE_NOTE = (
    "Rows with another source than ours hold that source's own figures. We did not run them."
)
CONSTANT_VALUE_NOTE = (
    "The constant is the value's mean on validation, which makes it a pure length bonus."
)
BOXES_NOTE = (
    "saw each photo's true boxes and their categories, and no pixels, "
    "so the scores do not compare with published ones."
)
ONE_SEED_NOTE = (
    "With one seed, it leaves out the variation between training runs: "
    "another run can land outside it."
)
MIXED_SEEDS_NOTE = (
    "A figure without ± rests on the first seed alone, and its interval leaves out the variation "
    "between training runs."
)
TABLE_NOTES = {
    "ren_3": "At λ 0, the shortlist of K words is all that is left of the policy. The paper gives "
    "its best run a METEOR of 0.247 here, and of 0.251 in its other tables.",
    "ren_4": "Lookahead extends a beam only by its K likeliest words, and plain search by any.",
    "huang_1": "The paper prints its scores times 100.",
    "huang_2": "The paper prints its scores times 100.",
}


def signature(result: Result, scored: DecoderScores | None = None) -> Signature:
    return result.signature | {"decoder": (scored or result.main).decoder}


def notes(results: Iterable[Result], interval: str = "the 95% interval") -> list[str]:
    """What a reader must know about any table of these results."""
    results = list(results)
    if (seeds := max(len(result.seeds) for result in results)) > 1:
        text = f"A figure is the mean of {seeds} seeds, ± their standard deviation. "
        text += f"In brackets: {interval} over photos and seeds."
        text += " Two seeds say little about their variance, so it is wide." * (seeds == 2)
        text += f" {MIXED_SEEDS_NOTE}" * any(result.has_one_seed for result in results)
    else:
        text = f"In brackets: {interval} over photos. {ONE_SEED_NOTE}"
    if results[0].main.metric == "cider_r":
        text += f" {TOO_LONG} Rewards, choices, ranks and verdicts go by CIDEr-R."
    if results[0].signature["split"] == "val":
        text += " These photos also chose the checkpoints and decoders, which favours the variants "
        text += "that had more to choose from. Take verdicts from the test split."
    if results[0].signature["dataset"].endswith("sample"):
        text += (
            " This is a sample of the dataset, so its scores do not compare with published ones."
        )
    from_the_web = any(r.signature["features"].startswith(VISION_TRANSFORMERS) for r in results)
    if from_the_web and results[0].signature["dataset"] not in ("demo", "custom"):
        text += " SigLIP and DINOv2 learned from photos on the web, which may include these."
    runs = dict.fromkeys(
        name
        for result in results
        for run, kept in result.lineage.items()
        for name in (
            [run] if result.never_improved(run) else [f"{run} (seed {seed})" for seed in kept]
        )
    )
    disabled = dict.fromkeys(
        f"{result.name} ({result.disabled_by})" for result in results if result.disabled_by
    )
    ensembles = dict.fromkeys(result.name for result in results if result.is_seed_ensemble)
    circular = dict.fromkeys(
        r.name for r in results if "siglip" in r.main.scores and "siglip" in r.signature["features"]
    )
    final = dict.fromkeys(result.name for result in results if result.trained_on_val)
    listed = {
        "These trained on the validation photos too": final,
        "The seeds' models decode as one, and so show no variation between seeds, in": ensembles,
        "The SigLIP score favours the variants that read SigLIP's features": circular,
        "No epoch validated better than the start, so these runs kept their starting weights": runs,
        "The decoder's setting turns the method off in": disabled,
    }
    texts = [*caveats(results), text]
    return [*texts, *(f"{what}: {', '.join(names)}." for what, names in listed.items() if names)]


def caveats(results: Sequence[Result]) -> list[str]:
    """Warnings that the scores do not mean what they seem to. They come before other notes."""
    names = dict.fromkeys(result.name for result in results if result.saw_boxes)
    are_all = all(result.saw_boxes for result in results)
    boxes = [f"{'Our models' if are_all else ', '.join(names)} {BOXES_NOTE}"] * bool(names)
    return [*boxes, *leaks_note(results[0].leaks)]


def metric_columns(rows: Sequence[Row], of_differences: bool = False) -> list[Column]:
    scores = {k: score_named(k) for k in in_order(k for row in rows for k in row if is_score(k))}
    if of_differences:
        return [Column(key, each.label, f"+{each.format}") for key, each in scores.items()]
    return [
        Column(key, each.label, each.format, min if each.lower_is_better else max)
        for key, each in scores.items()
    ]


def features_column(results: Iterable[Result]) -> list[Column]:
    """A better encoder lifts any method, so rows that differ in it must say so."""
    differ = len({result.signature["features"] for result in results}) > 1
    return [Column("features", "Features")] if differ else []


def results_table(results: Sequence[Result], literature: Sequence[LiteratureRow]) -> Table:
    rows = [_row(result, result.main, source="ours") for result in results]
    quoted_rows: list[Row] = [
        {"model": quoted.method, "source": quoted.source, **quoted.scores} for quoted in literature
    ]
    columns = [
        VARIANT,
        MODEL,
        *[SOURCE] * bool(quoted_rows),
        *features_column(results),
        DECODER,
        *metric_columns([*(row for row, _ in rows), *quoted_rows]),
        *STATISTICS,
    ]
    first, footnotes = results[0], [*notes(results), *[LITERATURE_NOTE] * bool(quoted_rows)]
    title = f"Every variant on {first.dataset}, {first.signature['split']} split, "
    title += f"{len(first.ids):,} photos"
    return Table("results", title, columns, rows, quoted_rows, footnotes, same_data=True)


def summary_table(results: Iterable[Result], literature: Sequence[LiteratureRow]) -> Table:
    """The best first, and narrow enough for a terminal."""
    order = ranked(results)
    kept = {"variant", "model", "source", "features", "decoder", "bleu_4", "words"}
    kept.add(order[0].main.metric)
    table = results_table(order, [row for row in literature if row.scores.keys() & kept])
    return replace(table, name="summary", columns=[c for c in table.columns if c.key in kept])


def paper_tables(results: Mapping[str, Result]) -> list[Table]:
    """A table in which we have no row is left out."""
    tables = (_paper_table(name, results) for name in TITLES)
    return [table for table in tables if table is not None]


def _paper_table(name: str, results: Mapping[str, Result]) -> Table | None:
    paper, setting = [row for row in published() if row.table == name], SWEEPS.get(name)
    names = [*dict.fromkeys(row.variant for row in paper), *CONTROLS.get(name, ())]
    if setting:
        searched = {
            n: r for n, r in results.items() if not isinstance(r.main.decoders[0], NucleusDecoder)
        }
        names = [variant for variant, result in searched.items() if setting.key in result.sweeps]
    listed = [results[variant] for variant in names if variant in results]
    if not listed:
        return None

    rows = []
    for result in listed:
        labels = {"source": f"ours, {result.dataset}"}
        if not setting:
            rows.append(_row(result, result.main, **labels))
            continue
        for value, point in result.sweeps[setting.key].items():
            row, row_signature = _row(result, point, **labels)
            assert point.val_cider is not None
            on_val = {f"val_{point.metric}": float(point.val_cider.mean())}
            rows.append((row | {setting.key: value} | on_val, row_signature))
    paper_rows: list[Row] = [
        {
            "model": row.label,
            "source": "quoted by the paper, COCO" if row.quoted else "the paper, COCO",
            **({setting.key: row.setting} if setting else {}),
            **row.scores,
        }
        for row in paper
        if not row.variant or row.variant in (result.name for result in listed)
    ]

    scores = metric_columns([*(row for row, _ in rows), *paper_rows])
    if setting:
        validation = Column(f"val_{listed[0].main.metric}", f"Val. {listed[0].cider_name}", ".3f")
        scores = [setting, *scores, validation]
    columns = [MODEL, replace(VARIANT, title=""), SOURCE, *scores, *STATISTICS, DECODER]
    columns += features_column(listed)
    footnotes = [*notes(listed), *[PAPER_ROWS_NOTE] * bool(paper_rows)]
    footnotes += filter(None, [TABLE_NOTES.get(name)])
    if any(result.name == "ren_const_value" and not result.disabled_by for result in listed):
        footnotes.append(CONSTANT_VALUE_NOTE)
    return Table(name, TITLES[name], columns, rows, paper_rows, footnotes)


def _row(result: Result, scored: DecoderScores, **labels: str) -> tuple[Row, Signature]:
    scores = {metric: result.estimate(draws) for metric, draws in scored.scores.items()}
    row: Row = {
        "variant": result.name,
        "model": result.label,
        "features": result.signature["features"],
        "decoder": scored.decoder,
        **labels,
        **scores,
        **scored.statistics,
    }
    return row, signature(result, scored)
