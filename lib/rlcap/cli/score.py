"""`rlcap score`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rlcap.cli.columns import declare_columns, given_columns
from rlcap.settings.base import build
from rlcap.settings.variants import Metric


def declare(command: ArgumentParser) -> None:
    command.add_argument("results", type=Path, metavar="RESULTS", help="a COCO results file")
    command.add_argument(
        "references", type=Path, nargs="?", metavar="REFERENCES", help="a caption file"
    )
    command.add_argument("--images", type=Path, metavar="DIR", help="the photos, for siglip")
    command.add_argument(
        "--metrics",
        help="any of bleu, meteor, rouge_l, cider, spice and siglip "
        "(default: bleu,rouge_l,cider with references, and siglip with --images)",
    )
    command.add_argument(
        "--spice-jars",
        type=Path,
        metavar="DIR",
        help="a folder with CoreNLP 3.6.0's jars, for SPICE (default: get them through Maven)",
    )
    command.add_argument("--json", action="store_true", help="print a JSON object")
    declare_columns(command)
    command.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from rlcap.scoring.results import score_files

    metrics = None
    if arguments.metrics is not None:
        names = [name.strip() for name in arguments.metrics.split(",")]
        metrics = build(tuple[Metric, ...], names, "--metrics")
    files, columns = (arguments.results, arguments.references), given_columns(arguments)
    scores = score_files(*files, metrics, arguments.spice_jars, columns, arguments.images)
    lines = (f"{name:8} {value:.4f}" for name, value in scores.items())
    print(json.dumps(scores, indent=2) if arguments.json else "\n".join(lines))
