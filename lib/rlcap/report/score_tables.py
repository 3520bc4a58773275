"""The tables of scores: every variant's, and those of the two papers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from rlcap.report.bootstrap import Estimate
from rlcap.report.published import published
from rlcap.report.results import Result, Scored
from rlcap.report.table import Column, Row, Signature, Table
from rlcap.settings.decoders import NucleusDecoder
from rlcap.settings.encoders import VISION_TRANSFORMERS

METRICS = {
    **{f"bleu_{order}": f"BLEU-{order}" for order in (1, 2, 3, 4)},
    **{"meteor": "METEOR", "rouge_l": "ROUGE-L", "cider": "CIDEr", "spice": "SPICE"},
    "siglip": "SigLIP",
}
STATISTICS = (
    Column("words", "Words", ".1f"),
    Column("distinct", "Distinct", ".1%"),
    Column("copied", "Copied", ".1%"),
    Column("bad_endings", "Bad endings", ".1%"),
)
VARIANT, DECODER = Column("variant", "Variant"), Column("decoder", "Decoder")
MODEL, SOURCE = Column("model", "Model"), Column("source", "Source")

TITLES = {
    "ren_1": "Ren et al., Table 1: the full model and earlier methods",
    "ren_2": "Ren et al., Table 2: what each part adds",
    "ren_3": "Ren et al., Table 3: the policy's weight λ",
    "ren_4": "Ren et al., Table 4: the beam's width",
    "huang_1": "Huang et al., Table 1: the cascaded agents and their baselines",
    "huang_2": "Huang et al., Table 2: the three stages",
}
CONTROLS = {
    "ren_2": {
        "ren_const_value": "Control: constant value",
        "sl_length": "Control: SL with a bonus for each word",
    },
    "huang_2": {"ca_s2_long": "Control: S1 + S2 + more S2"},
}
SWEEPS = {"ren_3": Column("policy_weight", "λ", "g"), "ren_4": Column("beam", "Beam", "g")}

THEIRS = "Rows that name the paper as their source hold its figures on COCO, not our results."
NOTES = {
    "ren_2": "The constant is the value's mean on validation, which makes it a pure length bonus.",
    "ren_3": "At λ 0, the shortlist of K words is all that is left of the policy. The paper gives "
    "its best run a METEOR of 0.247 here, and of 0.251 in its other tables.",
    "ren_4": "Lookahead extends a beam only by its K likeliest words, and plain search by any.",
    "huang_1": "The paper prints its scores times 100.",
    "huang_2": "The paper prints its scores times 100.",
}


def signature(result: Result, scored: Scored | None = None) -> Signature:
    return result.facts | {"decoder": (scored or result.own).decoder}


def notes(results: Iterable[Result]) -> list[str]:
    """What a reader must know about any table of these results."""
    results = list(results)
    text = "In brackets: the 95% bootstrap interval over photos. "
    text += "It leaves out the variation between seeds."
    if len(results[0].seeds) > 1:
        text += (
            f" A figure is the mean of {len(results[0].seeds)} seeds, ± their standard deviation."
        )
    if results[0].facts["split"] == "val":
        text += " These photos also chose the checkpoints and decoders, which favours the variants "
        text += "that had more to choose from. Take verdicts from the test split."
    if results[0].facts["dataset"].endswith("sample"):
        text += (
            " This is a sample of the dataset, so its scores do not compare with published ones."
        )
    from_the_web = any(r.facts["features"].startswith(VISION_TRANSFORMERS) for r in results)
    if from_the_web and results[0].facts["dataset"] not in ("demo", "custom"):
        text += " SigLIP and DINOv2 learned from photos on the web, which may include these."
    runs = dict.fromkeys(run for result in results for run in result.unhelpful)
    kept = "No epoch validated better than the start, so these runs did not help: "
    return [text, *([f"{kept}{', '.join(runs)}."] if runs else [])]


def metric_columns(rows: Sequence[Row], spec: str = ".3f") -> list[Column]:
    return [Column(k, title, spec) for k, title in METRICS.items() if any(k in row for row in rows)]


def features_column(results: Iterable[Result]) -> list[Column]:
    """A better encoder lifts any method, so rows that differ in it must say so."""
    differ = len({result.facts["features"] for result in results}) > 1
    return [Column("features", "Features")] if differ else []


def results_table(results: Mapping[str, Result]) -> Table:
    rows = [_row(result, result.own) for result in results.values()]
    columns = [
        VARIANT,
        *features_column(results.values()),
        DECODER,
        *metric_columns([row for row, _ in rows]),
        *STATISTICS,
    ]
    facts = next(iter(results.values())).facts
    title = f"Every variant on {facts['dataset']}, {facts['split']} split, {facts['photos']} photos"
    return Table("results", title, columns, rows, notes=notes(results.values()))


def summary_table(results: Table) -> Table:
    """Narrow enough for a terminal."""
    kept = ("variant", "features", "decoder", "bleu_4", "cider", "words")
    return replace(results, name="summary", columns=[c for c in results.columns if c.key in kept])


def paper_tables(results: Mapping[str, Result]) -> list[Table]:
    """A table in which we have no row is left out."""
    tables = (_paper_table(name, results) for name in TITLES)
    return [table for table in tables if table is not None]


def _paper_table(name: str, results: Mapping[str, Result]) -> Table | None:
    paper, setting = [row for row in published() if row.table == name], SWEEPS.get(name)
    labels = {row.variant: row.label for row in paper if row.variant} | CONTROLS.get(name, {})
    if setting:
        searched = {
            n: r for n, r in results.items() if not isinstance(r.own.decoders[0], NucleusDecoder)
        }
        swept = [variant for variant, result in searched.items() if setting.key in result.sweeps]
        labels = {variant: labels.get(variant, variant) for variant in swept}
    listed = [results[variant] for variant in labels if variant in results]
    if not listed:
        return None

    rows = []
    for result in listed:
        own = {"model": labels[result.name], "source": f"ours, {result.facts['dataset']}"}
        if not setting:
            rows.append(_row(result, result.own, **own))
            continue
        for value, point in result.sweeps[setting.key].items():
            row, signed = _row(result, point, **own)
            assert point.val_cider is not None
            rows.append(
                (row | {setting.key: value, "val_cider": float(point.val_cider.mean())}, signed)
            )
    theirs: list[Row] = [
        {
            "model": row.label,
            "source": "quoted by the paper, COCO" if row.quoted else "the paper, COCO",
            **({setting.key: row.setting} if setting else {}),
            **row.scores,
        }
        for row in paper
        if not row.variant or row.variant in (result.name for result in listed)
    ]

    scores = metric_columns([*(row for row, _ in rows), *theirs])
    if setting:
        scores = [setting, *scores, Column("val_cider", "Val. CIDEr", ".3f")]
    columns = [MODEL, replace(VARIANT, title=""), SOURCE, *scores, *STATISTICS, DECODER]
    columns += features_column(listed)
    has_note = name in NOTES and (name != "ren_2" or "ren_const_value" in results)
    below = [*notes(listed), *([THEIRS] if theirs else []), *([NOTES[name]] if has_note else [])]
    return Table(name, TITLES[name], columns, rows, theirs, below)


def _row(result: Result, scored: Scored, **labels: str) -> tuple[Row, Signature]:
    scores = {metric: Estimate.of(draws) for metric, draws in scored.scores.items()}
    row: Row = {
        "variant": result.name,
        "features": result.facts["features"],
        "decoder": scored.decoder,
        **labels,
        **scores,
        **scored.statistics,
    }
    return row, signature(result, scored)
