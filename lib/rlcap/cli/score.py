"""`rlcap score`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlcap.cli.reading import declare_reading, declare_tokenizer, given_columns
from rlcap.settings.base import build
from rlcap.settings.variants import Metric

if TYPE_CHECKING:
    from rlcap.scoring.results import Scoring


def declare(command: ArgumentParser) -> None:
    command.add_argument("results", type=Path, metavar="RESULTS", help="a COCO results file")
    command.add_argument(
        "references", type=Path, nargs="?", metavar="REFERENCES", help="a caption file"
    )
    declare_scoring(command)
    command.set_defaults(run=run)


def declare_scoring(command: ArgumentParser) -> None:
    command.add_argument("--images", type=Path, metavar="DIR", help="the photos, for siglip")
    command.add_argument(
        "--metrics",
        help="any of bleu, meteor, rouge_l, cider, cider_r, spice and siglip (default: "
        "bleu,rouge_l,cider with references, cider_r if they are long, and siglip with --images)",
    )
    command.add_argument(
        "--spice-jars",
        type=Path,
        metavar="DIR",
        help="a folder with CoreNLP 3.6.0's jars, for SPICE (default: get them through Maven)",
    )
    command.add_argument("--json", action="store_true", help="print a JSON object")
    declare_tokenizer(command)
    declare_reading(command)


def scoring_by(arguments: Namespace, results: Path, references: Any, tokenizer: str) -> "Scoring":
    from rlcap.scoring.results import Scoring

    metrics = None
    if arguments.metrics is not None:
        names = [name.strip() for name in arguments.metrics.split(",")]
        metrics = build(tuple[Metric, ...], names, "--metrics")
    return Scoring(
        results,
        references,
        metrics,
        arguments.spice_jars,
        arguments.images,
        arguments.caption_format,
        given_columns(arguments),
        tokenizer,
    )


def run(arguments: Namespace) -> None:
    scoring = scoring_by(arguments, arguments.results, arguments.references, arguments.tokenizer)
    print(scoring.summary, file=sys.stderr)
    scores = scoring.scores()
    lines = (f"{name:8} {value:.4f}" for name, value in scores.items())
    print(json.dumps(scores, indent=2) if arguments.json else "\n".join(lines))
