"""`rlcap preset`."""

from argparse import ArgumentParser, Namespace

from rlcap.settings.data import Data

PRESETS = (
    "demo, flickr8k, flickr8k_published, coco, coco_boxes, coco_boxes_published, coco_bottom_up, "
    "custom or finetune"
)


def declare(command: ArgumentParser) -> None:
    command.add_argument("name", metavar="NAME", help=PRESETS)
    declare_overrides(command, "such as data.root=PATH")
    command.add_argument("--reset", action="store_true", help="start afresh from the preset")
    command.set_defaults(run=run)


def declare_overrides(command: ArgumentParser, summary: str) -> None:
    command.add_argument("overrides", nargs="*", default=[], metavar="KEY=VALUE", help=summary)


def run(arguments: Namespace) -> None:
    from rlcap.settings.params import PARAMS
    from rlcap.study.presets import apply_preset

    applied = apply_preset(arguments.name, arguments.overrides, PARAMS, arguments.reset)
    if applied.backup:
        print(
            f"{PARAMS} now holds the {arguments.name} preset. The earlier file is {applied.backup}."
        )
    print("Changed:" if applied.changes else "Nothing changed.")
    print(*(f"  {change}\n" for change in applied.changes), sep="", end="")
    print(f"Next:\n{next_steps(arguments.name, applied.study.data)}")


def next_steps(preset: str, data: Data) -> str:
    lacks_data = data.name == "custom" and data.root is None and data.captions is None
    naming = f"  rlcap preset {preset} data.root=PHOTOS data.captions=FILE\n"
    return naming * lacks_data + "  dvc repro"
