"""`rlcap init` and `rlcap preset`."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from rlcap.config import NONE, Study

PRESETS = "demo, flickr8k, coco or custom"


def declare_init(command: ArgumentParser) -> None:
    command.add_argument("folder", type=Path, metavar="DIR", help="a new folder")
    command.add_argument(
        "--preset",
        nargs="+",
        default=["demo"],
        metavar=("NAME", "KEY=VALUE"),
        help=f"{PRESETS}, and changes to it (default: demo)",
    )
    command.set_defaults(run=init)


def declare_preset(command: ArgumentParser) -> None:
    command.add_argument("name", metavar="NAME", help=PRESETS)
    command.add_argument(
        "overrides", nargs="*", default=[], metavar="KEY=VALUE", help="such as data.root=PATH"
    )
    command.add_argument("--reset", action="store_true", help="start afresh from the preset")
    command.set_defaults(run=preset)


def init(arguments: Namespace) -> None:
    from rlcap.study import create_study

    name, *overrides = arguments.preset
    study, folder = create_study(arguments.folder, name, overrides), str(arguments.folder)
    print(f"{folder} is a study with the {name} preset. Next:\n  cd {shlex.quote(folder)}")
    print(_next_steps(study))


def preset(arguments: Namespace) -> None:
    from rlcap.params import PARAMS
    from rlcap.presets import apply_preset

    name = arguments.name
    applied = apply_preset(name, arguments.overrides, PARAMS, Path("presets"), arguments.reset)
    if applied.backup:
        print(f"{PARAMS} now holds the {name} preset. The earlier file is {applied.backup}.")
    print("Changed:" if applied.changes else "Nothing changed.")
    print(*(f"  {change}\n" for change in applied.changes), sep="", end="")
    print(f"Next:\n{_next_steps(applied.study)}")


def _next_steps(study: Study) -> str:
    lacks_data = study.data.name == "custom" and study.data.root == NONE
    return (
        "  rlcap preset custom data.root=PHOTOS data.captions=FILE\n" * lacks_data + "  dvc repro"
    )
