"""The datasets that rlcap knows: how their files are laid out, and how large their splits are."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from rlcap.data import scenes

HELD_OUT = ("val", "test")
WHOLE_ENOUGH = 0.99  # of a training split; COCO's own archive has a damaged photo


@dataclass(frozen=True)
class Layout:
    caption_file: str
    photo_folders: tuple[str, ...]
    # (split, file of photo names), for a caption file that gives neither splits nor folders.
    split_lists: tuple[tuple[str, str], ...] = ()
    sizes: Mapping[str, int] = field(default_factory=dict)  # the published splits' photos

    @property
    def text_files(self) -> tuple[str, ...]:
        return (self.caption_file, *(file for _, file in self.split_lists))


LAYOUTS = {
    "demo": Layout(scenes.CAPTION_FILE, (scenes.PHOTO_FOLDER,)),
    "coco": Layout(
        "dataset_coco.json",
        ("train2014", "val2014"),
        sizes={"train": 82_783, "restval": 30_504, "val": 5000, "test": 5000},
    ),
    "flickr8k": Layout(
        "Flickr8k.token.txt",
        ("Flicker8k_Dataset",),  # so spelled in the official archive
        (
            ("train", "Flickr_8k.trainImages.txt"),
            ("val", "Flickr_8k.devImages.txt"),
            ("test", "Flickr_8k.testImages.txt"),
        ),
        sizes={"train": 6000, "val": 1000, "test": 1000},
    ),
}


def dataset_label(name: str, used: Mapping[str, int]) -> str:
    """What results call a dataset, given how many photos of each split were used."""
    sizes = LAYOUTS[name].sizes if name in LAYOUTS else {}
    is_whole = all(
        used.get(split, 0) >= size * (1 if split in HELD_OUT else WHOLE_ENOUGH)
        for split, size in sizes.items()
    )
    return name if is_whole else f"{name} sample"
