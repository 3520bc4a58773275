"""Where a dataset's files come from, how they are laid out, and the manifest that lists them."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from rlcap.config import NONE, Data
from rlcap.data import scenes
from rlcap.data.captions.folders import caption_files
from rlcap.data.download import download, unpack
from rlcap.data.images import list_folder
from rlcap.errors import UserError
from rlcap.files import file_digest, value_digest, write_json

MANIFEST = "manifest.json"
MANIFEST_FORMAT = 1
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


@dataclass(frozen=True)
class Layout:
    caption_file: str
    photo_folders: tuple[str, ...]
    # (split, file of photo names), for a caption file that gives neither splits nor folders.
    split_lists: tuple[tuple[str, str], ...] = ()

    @property
    def text_files(self) -> tuple[str, ...]:
        return (self.caption_file, *(file for _, file in self.split_lists))


LAYOUTS = {
    "demo": Layout(scenes.CAPTION_FILE, (scenes.PHOTO_FOLDER,)),
    "coco": Layout("dataset_coco.json", ("train2014", "val2014")),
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


def fetch_dataset(data: Data, raw: Path) -> None:
    """Generate or download the dataset into `raw`, unless `data.root` holds it, and list its files.

    The manifest is written last: a folder without one is unfinished.
    """
    (raw / MANIFEST).unlink(missing_ok=True)
    root = None if data.root == NONE else data.root
    if root is not None:
        folder = Path(root).expanduser()
        if not folder.is_dir():
            raise UserError(f"data.root: {root} is not a folder")
    else:
        folder = raw
        _fill(raw, data)
    manifest: dict[str, Any] = {"format": MANIFEST_FORMAT, "name": data.name, "root": root}
    if data.name == "custom":
        source = folder if data.captions == NONE else Path(data.captions).expanduser()
        settings = {"columns": asdict(data.columns), "holdout": asdict(data.holdout)}
        manifest["captions"] = {"source": str(source), "digest": captions_digest(source)} | settings
    names = list_folder(folder) if data.name == "custom" else _list_files(folder, data.name)
    files = tqdm(names, desc="listing files", unit="file")
    write_json(raw / MANIFEST, manifest | {"files": {f: _digest(folder / f) for f in files}})


def captions_digest(source: Path) -> str:
    files = caption_files(source)
    return value_digest([(str(path.relative_to(source)), file_digest(path)) for path in files])


def _digest(path: Path) -> str:
    """A photo that cannot be opened stays listed, for the features stage to name and count."""
    try:
        return file_digest(path)
    except OSError as error:
        return value_digest([str(path), error.errno])


def _fill(raw: Path, data: Data) -> None:
    if data.name == "custom":
        raise UserError(
            "params.yaml: data.root: name your photos and their captions, as in "
            "`rlcap preset custom data.root=photos data.captions=captions.csv`"
        )
    if data.name == "demo":
        scenes.generate_scenes(data.scenes, raw)
        return
    if not data.archives:
        raise UserError(f"{data.name} has no source: set data.root or data.archives")
    # Download all before unpacking any, so that a failed download wastes no unpacking.
    for path in [download(archive) for archive in data.archives]:
        unpack(path, raw)


def _list_files(folder: Path, name: str) -> list[str]:
    layout = LAYOUTS[name]
    missing = [file for file in layout.text_files if not (folder / file).is_file()]
    missing += [f"{part}/" for part in layout.photo_folders if not (folder / part).is_dir()]
    if missing:
        raise UserError(f"{folder}: not laid out as {name}: it lacks {', '.join(missing)}")
    photos = [
        f"{part}/{path.name}"
        for part in layout.photo_folders
        for path in (folder / part).iterdir()
        if path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".")
    ]
    return [*layout.text_files, *sorted(photos)]
