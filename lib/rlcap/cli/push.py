"""`rlcap push`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def declare(command: ArgumentParser) -> None:
    command.epilog = "The model's files hold the words and short phrases of its training captions."
    command.add_argument("folder", type=Path, metavar="DIR", help="such as models/best")
    command.add_argument("repository", metavar="OWNER/NAME", help="it is made if need be")
    command.add_argument("--public", action="store_true", help="let anyone download it")
    command.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from rlcap.sharing.push import push_model

    print(push_model(arguments.folder, arguments.repository, arguments.public))
