"""The `rlcap` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from rlcap.cli import caption, check, score, study
from rlcap.errors import clean_exit


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="rlcap", description="Image captioners trained by reinforcement learning."
    )
    commands = root.add_subparsers(required=True, metavar="COMMAND")
    for name, declare, summary in (
        ("init", study.declare_init, "make a study: a folder in which `dvc repro` trains"),
        ("preset", study.declare_preset, "switch params.yaml to a preset, or change some keys"),
        ("check", check.declare, "say what would be read of a dataset, and what left out"),
        ("caption", caption.declare, "caption photos with a trained model"),
        ("score", score.declare, "score captions against references"),
    ):
        # With abbreviations, a new flag could break a script that had shortened an old one.
        declare(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
    return root


def main(argv: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a name's or a word's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parser().parse_args(argv)
    with clean_exit():
        try:
            arguments.run(arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # `| head` has what it wanted; Python would flush again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
