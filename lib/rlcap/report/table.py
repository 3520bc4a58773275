"""The results table: a row for each variant."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlcap.config import NONE, Decoder, Variant
from rlcap.files import read_json, write_json, write_text

COLUMNS = {  # a metric's key: its heading, and its format
    "bleu_1": ("BLEU-1", ".3f"),
    "bleu_2": ("BLEU-2", ".3f"),
    "bleu_3": ("BLEU-3", ".3f"),
    "bleu_4": ("BLEU-4", ".3f"),
    "meteor": ("METEOR", ".3f"),
    "rouge_l": ("ROUGE-L", ".3f"),
    "cider": ("CIDEr", ".3f"),
    "spice": ("SPICE", ".3f"),
    "words": ("Words", ".1f"),
    "bad_endings": ("Bad endings", ".1%"),
}


def write_results(variants: Mapping[str, Variant], headline: str, reports: Path) -> str:
    """Write the table as Markdown and CSV, and the headline's metrics. Returns the Markdown."""
    metrics = {name: read_json(reports / "metrics" / f"{name}.json") for name in variants}
    first = metrics[headline]
    keys = [key for key in COLUMNS if key in first]
    write_json(reports / "headline.json", {"variant": headline, **first})

    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["variant", "decoder", "split", *keys])
    rows = [["Variant", "Decoder", *(COLUMNS[key][0] for key in keys)]]
    for name, values in metrics.items():
        decoder = _describe(variants[name].decoder)
        writer.writerow([name, decoder, values["split"], *(values[key] for key in keys)])
        rows.append([name, decoder, *(format(values[key], COLUMNS[key][1]) for key in keys)])
    write_text(reports / "tables" / "results.csv", text.getvalue())

    title = f"Results on {first['dataset']}, {first['split']} split, {first['images']:,} images"
    markdown = "\n\n".join([title, _markdown(rows), *_notes(variants, reports)]) + "\n"
    write_text(reports / "tables" / "results.md", markdown)
    return markdown


def _describe(decoder: Decoder) -> str:
    text = f"{decoder.method} {decoder.beam}"
    if decoder.method == "lookahead":
        text += f", lambda {decoder.policy_weight:g}, K {decoder.shortlist}"
    return text


def _markdown(rows: list[list[Any]]) -> str:
    """Padded, so that it also reads in a terminal: two columns of text, then numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * width if i < 2 else "-" * (width - 1) + ":" for i, width in enumerate(widths)]
    lines = []
    for row in [rows[0], rule, *rows[1:]]:
        cells = (c.ljust(widths[i]) if i < 2 else c.rjust(widths[i]) for i, c in enumerate(row))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _notes(variants: Mapping[str, Variant], reports: Path) -> list[str]:
    slots = [path for v in variants.values() for path in (v.run, v.critic, v.embedding)]
    runs = dict.fromkeys(Path(path).name for path in slots if path != NONE)
    return [
        f"The run {run} did not help: no epoch validated better than the weights it began with."
        for run in runs
        if not read_json(reports / "training" / f"{run}.json")["helped"]
    ]
