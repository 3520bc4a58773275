"""The `rlcap` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from rlcap.config import Count, Metric, Share
from rlcap.errors import UserError, clean_exit
from rlcap.schema import build


def preset(arguments: argparse.Namespace) -> None:
    from rlcap.params import PARAMS
    from rlcap.presets import apply_preset

    apply_preset(arguments.name, arguments.overrides, PARAMS, Path("presets"))
    print(f"{PARAMS} now holds the {arguments.name} preset. Run it with: dvc repro")


def score(arguments: argparse.Namespace) -> None:
    from rlcap.metrics.results import score_files

    names = [name.strip() for name in arguments.metrics.split(",")]
    metrics = build(tuple[Metric, ...], names, "--metrics")
    scores = score_files(arguments.results, arguments.references, metrics, arguments.spice_jars)
    lines = (f"{name:8} {value:.4f}" for name, value in scores.items())
    print(json.dumps(scores, indent=2) if arguments.json else "\n".join(lines))


def caption(arguments: argparse.Namespace) -> None:
    from rlcap.captioner import caption_files

    beam, weight = arguments.beam, arguments.policy_weight
    beam = None if beam is None else build(Count, beam, "--beam")
    weight = None if weight is None else build(Share, weight, "--policy-weight")
    captions, problems = caption_files(arguments.paths, arguments.model, beam, weight)
    if arguments.json:
        entries = [{"image": str(path), "caption": text} for path, text in captions.items()]
        print(json.dumps(entries, indent=2))
    else:
        for path, text in captions.items():
            print(f"{path}\t{text}")
    if problems:
        raise UserError("\n  ".join(["some photos have no caption:", *problems]))


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="rlcap", description="Image captioners trained by reinforcement learning."
    )
    commands = root.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("preset", help="switch params.yaml to a preset")
    command.add_argument("name", metavar="NAME", help="demo, flickr8k or coco")
    command.add_argument(
        "overrides", nargs="*", default=[], metavar="KEY=VALUE", help="such as data.root=PATH"
    )
    command.set_defaults(run=preset)

    command = commands.add_parser("score", help="score captions against references")
    command.add_argument("results", type=Path, metavar="RESULTS", help="a COCO results file")
    command.add_argument("references", type=Path, metavar="REFERENCES", help="a caption file")
    command.add_argument(
        "--metrics",
        default="bleu,rouge_l,cider",
        help="any of bleu, meteor, rouge_l, cider and spice (default: %(default)s)",
    )
    command.add_argument("--spice-jars", type=Path, metavar="DIR", help="CoreNLP's jars, for SPICE")
    command.add_argument("--json", action="store_true", help="print a JSON object")
    command.set_defaults(run=score)

    command = commands.add_parser("caption", help="caption photos with a trained model")
    command.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="photos or folders")
    command.add_argument(
        "--model", type=Path, required=True, metavar="DIR", help="such as models/ca_s3"
    )
    command.add_argument("--beam", type=int, metavar="N", help="in place of the model's own width")
    command.add_argument(
        "--policy-weight", type=float, metavar="X", help="lookahead's lambda, likewise"
    )
    command.add_argument("--json", action="store_true", help="print a JSON list")
    command.set_defaults(run=caption)
    return root


def main(argv: Sequence[str] | None = None) -> None:
    arguments = parser().parse_args(argv)
    with clean_exit():
        arguments.run(arguments)
