"""The flags of every command that reads a caption file."""

from argparse import ArgumentParser, Namespace

from rlcap.settings.base import AUTO
from rlcap.settings.data import Columns


def declare_columns(command: ArgumentParser) -> None:
    group = command.add_argument_group(
        "columns of a table", "Each is a heading or a number from 1; rlcap asks if it needs one."
    )
    for role, summary in (
        ("image", "the photo's name"),
        ("caption", "the caption; several columns with commas between them"),
        ("split", "train, val or test; none disregards the file's splits"),
    ):
        group.add_argument(f"--{role}-column", default=AUTO, metavar="COLUMN", help=summary)


def given_columns(arguments: Namespace) -> Columns:
    return Columns(arguments.image_column, arguments.caption_column, arguments.split_column)
