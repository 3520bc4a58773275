"""`rlcap score`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rlcap.cli.columns import declare_columns, given_columns
from rlcap.settings.base import build
from rlcap.settings.variants import Metric


def declare(command: ArgumentParser) -> None:
    command.add_argument("results", type=Path, metavar="RESULTS", help="a COCO results file")
    command.add_argument("references", type=Path, metavar="REFERENCES", help="a caption file")
    command.add_argument(
        "--metrics",
        default="bleu,rouge_l,cider",
        help="any of bleu, meteor, rouge_l, cider and spice (default: %(default)s)",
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

    names = [name.strip() for name in arguments.metrics.split(",")]
    metrics = build(tuple[Metric, ...], names, "--metrics")
    files, columns = (arguments.results, arguments.references), given_columns(arguments)
    scores = score_files(*files, metrics, arguments.spice_jars, columns)
    lines = (f"{name:8} {value:.4f}" for name, value in scores.items())
    print(json.dumps(scores, indent=2) if arguments.json else "\n".join(lines))
