"""`rlcap upgrade`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def declare(command: ArgumentParser) -> None:
    add = command.add_argument
    add("--dry-run", action="store_true", help="only show what would change")
    add(
        "--base",
        metavar="COMMIT",
        help="one with rlcap's files unedited (default: found by its subject)",
    )
    command.set_defaults(run=run)


def run(arguments: Namespace) -> None:
    from rlcap.study.upgrade.merge import upgrade_study

    upgrade_study(Path(), arguments.base, arguments.dry_run)
