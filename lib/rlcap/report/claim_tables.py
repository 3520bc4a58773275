"""The tables of claims, of paired differences, and of the gate's statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rlcap.report.bootstrap import Bootstrap
from rlcap.report.claims import CHANGES, COMPARISONS
from rlcap.report.gate import CONFIDENCE_THRESHOLD, gate_statistics, has_gate, words_by_action
from rlcap.report.results import Result
from rlcap.report.score_tables import (
    MODEL,
    VARIANT,
    caveats,
    features_column,
    metric_columns,
    notes,
    signature,
)
from rlcap.report.table import Column, Row, Table, merge_signatures
from rlcap.report.verdicts import NOT_TESTED, Judged

WORDS_LISTED = 10
EXTRA_PAIRS = (("sl_length", "sl"), ("ca_sparse", "ca_s3"))
VERDICT_NOTE = "A claim holds if its interval lies above zero, and is reversed if it lies below."
EXPECTED_NOTE = (
    "Otherwise it is ruled out if the expected difference lies above the interval, and "
    "inconclusive if not. The expected difference is the paper's, as the same share of our "
    "baseline. A dash means that the paper gives no figure."
)
UNCORRECTED_NOTE = "Each interval stands alone, with no correction for the number of comparisons."


def claims_table(claims: Sequence[Judged], results: Mapping[str, Result]) -> Table:
    columns = [
        Column("id", ""),
        Column("paper", "Paper"),
        Column("claim", "Claim"),
        Column("measure", "Measure", in_latex=False),
        Column("paper_difference", "Paper's (COCO)", "+.3f"),
        Column("expected", "Expected", "+.3f"),
        Column("difference", "Ours", "+.3f"),
        Column("p_value", ""),
        Column("verdict", "Verdict"),
        Column("reason", "Why" if any(each.claim.untested_reason for each in claims) else ""),
    ]
    rows = []
    for judged in claims:
        claim, in_paper = judged.claim, judged.claim.paper_difference
        row: Row = {
            "id": claim.id,
            "paper": claim.paper,
            "claim": claim.text,
            "measure": claim.measure,
            "paper_difference": None if in_paper is None else round(in_paper, 3),
            "expected": claim.expected,
            "difference": judged.estimate,
            "p_value": judged.p_value,
            "verdict": judged.verdict,
            "reason": claim.untested_reason,
        }
        rows.append((row, merge_signatures(signature(results[name]) for name in claim.variants)))
    compared = [results[name] for judged in claims for name in judged.claim.variants]
    tested = sum(judged.verdict != NOT_TESTED for judged in claims)
    interval = f"the 95% interval, widened by Holm's method for the {tested} tested claims,"
    footnotes = [
        f"{VERDICT_NOTE} {EXPECTED_NOTE}",
        *notes(compared, interval if tested > 1 else "the 95% interval"),
    ]
    title = f"The papers' claims on {compared[0].dataset}"
    return Table("claims", title, columns, rows, notes=footnotes)


def changes_table(claims: Sequence[Judged], results: Mapping[str, Result]) -> Table:
    """The table of our own claims, without the columns that quote the papers."""
    table, dataset = claims_table(claims, results), next(iter(results.values())).dataset
    columns = [c for c in table.columns if c.key not in ("paper", "paper_difference", "expected")]
    title = f"Our changes to the papers' methods on {dataset}"
    return Table("changes", title, columns, table.rows, notes=[VERDICT_NOTE, *table.notes[1:]])


def comparisons_table(results: Mapping[str, Result], headline: str) -> list[Table]:
    """Each claim's pair on every metric, and each other variant against the headline."""
    known = [*((a, b) for _, _, a, b in (COMPARISONS | CHANGES).values()), *EXTRA_PAIRS]
    pairs = [(a, b) for a, b in known if a in results and b in results]
    if headline in results:
        paired = {headline, *(name for pair in pairs for name in pair)}
        pairs += [(name, headline) for name in results if name not in paired]
    rows = []
    for first, second in ((results[a], results[b]) for a, b in pairs):
        shared = [key for key in first.main.scores if key in second.main.scores]
        row: Row = {"variant": first.name, "against": second.name}
        row |= {"model": first.label, "against_model": second.label}
        features = dict.fromkeys(each.signature["features"] for each in (first, second))
        row["features"] = " − ".join(features)
        row |= {key: first.estimate(first.minus(second, key)) for key in shared}
        rows.append((row, merge_signatures([signature(first), signature(second)])))
    if not rows:
        return []
    columns = [MODEL, Column("against_model", "Minus"), replace(VARIANT, title="")]
    columns += [
        Column("against", ""),
        *metric_columns([row for row, _ in rows], of_differences=True),
    ]
    compared = [results[name] for pair in pairs for name in pair]
    columns += features_column(compared)
    title = f"Paired differences on {compared[0].dataset}"
    return [Table("comparisons", title, columns, rows, notes=[*notes(compared), UNCORRECTED_NOTE])]


def gate_tables(results: Mapping[str, Result], bootstrap: Bootstrap, shown: str) -> list[Table]:
    """Statistics for every variant that has a gate, and the words of the one that is `shown`."""
    gated = {name: result for name, result in results.items() if has_gate(result)}
    if not gated:
        return []
    columns = [
        MODEL,
        replace(VARIANT, title=""),
        Column("steps", "Steps a caption", ".2f"),
        Column("visual_steps", "Visual steps a caption", ".2f"),
        Column("visual_share", "Visual share", ".1%"),
        Column("gate_confidence", "A1 confidence", ".3f"),
        Column("word_confidence", "A2 confidence", ".3f"),
        Column("gate_confident", "A1 confident", ".1%"),
        Column("word_confident", "A2 confident", ".1%"),
    ]
    rows = []
    for name, result in gated.items():
        statistics = gate_statistics(result, bootstrap)
        estimates = {key: result.estimate(draws) for key, draws in statistics.items()}
        row: Row = {"variant": name, "model": result.label, **estimates}
        rows.append((row, signature(result)))
    legend = (
        "EOS is a step. Confidence is the mean probability of the action taken; "
        f"an agent is confident in a step where that is {CONFIDENCE_THRESHOLD} or more."
    )
    footnotes = [*notes(gated.values()), legend]
    title = "Huang et al.: the gate over the whole split"
    table = Table("gate", title, columns, rows, notes=footnotes)
    return [table, _words_table(gated[shown])] if shown in gated else [table]


def _words_table(result: Result) -> Table:
    columns = [
        Column("action", "Gate"),
        Column("word", "Word"),
        Column("count", "Times", "d"),
        Column("share", "Of its uses", ".0%"),
    ]
    visual, sentinel = words_by_action(result)
    rows = []
    for action, counts in (("visual", visual), ("sentinel", sentinel)):
        for word, count in counts.most_common(WORDS_LISTED):
            share = count / (visual[word] + sentinel[word])
            row: Row = {"action": action, "word": word, "count": count, "share": share}
            rows.append((row, signature(result)))
    title = f"Huang et al.: the words that {result.name} most often draws each way"
    return Table("gate_words", title, columns, rows, notes=caveats([result]))
