"""The datasets that rlcap knows, and how their files are laid out."""

from dataclasses import dataclass
from pathlib import Path

DEMO_CAPTIONS, DEMO_PHOTOS = "dataset_demo.json", "scenes"
KARPATHY = "dataset_coco.json"
TRAIN_BOXES, VAL_BOXES = (f"annotations/instances_{part}2014.json" for part in ("train", "val"))


@dataclass(frozen=True)
class Layout:
    caption_file: str
    photo_folders: tuple[str, ...]
    # (split, file of photo names), for a caption file that gives neither splits nor folders.
    split_lists: tuple[tuple[str, str], ...] = ()
    instances: tuple[str, ...] = ()  # the files of true boxes that it may have
    unused_splits: tuple[str, ...] = ()

    @property
    def text_files(self) -> tuple[str, ...]:
        return (self.caption_file, *(file for _, file in self.split_lists))


LAYOUTS = {
    "demo": Layout(DEMO_CAPTIONS, (DEMO_PHOTOS,)),
    "coco": Layout(KARPATHY, ("train2014", "val2014"), instances=(TRAIN_BOXES, VAL_BOXES)),
    # All but Karpathy's train split are photos of val2014.
    "coco_boxes": Layout(KARPATHY, (), instances=(VAL_BOXES,), unused_splits=("train",)),
    "flickr8k": Layout(
        "Flickr8k.token.txt",
        ("Flicker8k_Dataset",),  # so spelled in the official archive
        (
            ("train", "Flickr_8k.trainImages.txt"),
            ("val", "Flickr_8k.devImages.txt"),
            ("test", "Flickr_8k.testImages.txt"),
        ),
    ),
}


def find_split_lists(root: Path) -> dict[str, Path]:
    """Flickr8k's, by split, if `root` or a folder in it holds all three."""
    names = dict(LAYOUTS["flickr8k"].split_lists)
    for first in (root / names["train"], *sorted(root.glob(f"*/{names['train']}"))):
        lists = {split: first.with_name(name) for split, name in names.items()}
        if all(path.is_file() for path in lists.values()):
            return lists
    return {}
