"""The flags of the commands that read a caption file."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from rlcap.settings.base import AUTO, AnyTokenizer
from rlcap.settings.data import CaptionFormat, Columns


def declare_reading(command: ArgumentParser, format_flag: str = "--format") -> None:
    group = command.add_argument_group(
        "the caption file",
        "A column is a heading, or a number from 1. rlcap asks for these flags if it needs them.",
    )
    group.add_argument(
        format_flag,
        dest="caption_format",
        choices=get_args(CaptionFormat),
        default=AUTO,
        metavar="NAME",
        help="one of %(choices)s",
    )
    for role, summary in (
        ("image", "the photo's name"),
        ("caption", "the caption; several columns with commas between them"),
        ("split", "train, val or test; none disregards the file's splits"),
    ):
        group.add_argument(f"--{role}-column", default=AUTO, metavar="COLUMN", help=summary)


def declare_tokenizer(command: ArgumentParser) -> None:
    command.add_argument(
        "--tokenizer",
        choices=get_args(AnyTokenizer),
        default=AUTO,
        help="cuts captions into words (default: the one that fits their script)",
    )


def given_columns(arguments: Namespace) -> Columns:
    return Columns(arguments.image_column, arguments.caption_column, arguments.split_column)
