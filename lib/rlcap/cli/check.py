"""`rlcap check`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rlcap.cli.columns import declare_columns, given_columns
from rlcap.settings.base import AUTO, Count, Length, build
from rlcap.settings.data import Corpus


def declare(command: ArgumentParser) -> None:
    add = command.add_argument
    add("captions", type=Path, metavar="CAPTIONS", help="a caption file, or a folder of them")
    add("--images", type=Path, metavar="DIR", help="the folder of the photos")
    # The defaults are those of the custom preset.
    add("--min-count", type=int, default=3, metavar="N", help="of a word (default: %(default)s)")
    add("--max-length", default=AUTO, metavar="N", help="cut at N tokens (default: cut none)")
    add("--json", action="store_true", help="print a JSON object, which lists every problem")
    declare_columns(command)
    command.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from rlcap.ingest.check import check_dataset, describe

    text = arguments.max_length
    length = int(text) if text.isdecimal() else text
    corpus = Corpus(
        ("train", "restval"),
        build(Count, arguments.min_count, "--min-count"),
        AUTO if length == AUTO else build(Length, length, "--max-length"),
    )
    found = check_dataset(arguments.captions, arguments.images, given_columns(arguments), corpus)
    print(json.dumps(found, indent=2) if arguments.json else describe(found))
