"""Get a dataset, and write the manifest that lists its files."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rlcap.errors import UserError
from rlcap.files import write_json
from rlcap.ingest.captions import read_captions
from rlcap.ingest.captions.matching import Files, caption_folder
from rlcap.ingest.download import scenes
from rlcap.ingest.download.archives import download, unpack
from rlcap.ingest.download.digests import folder_digests
from rlcap.ingest.download.raw import DOWNLOADED, clear_dataset, staging
from rlcap.ingest.layouts import LAYOUTS
from rlcap.ingest.manifest import MANIFEST, MANIFEST_FORMAT, captions_digest
from rlcap.photos.finding import list_folder
from rlcap.settings.data import Data

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


def fetch_dataset(data: Data, raw: Path) -> dict[str, Any]:
    """Generate or download the dataset into `raw`, unless `data.root` holds it, and list its files.

    Returns the manifest.
    """
    root = data.root
    if root is not None and not Path(root).expanduser().is_dir():
        raise UserError(f"data.root: {root} is not a folder")
    # Download all before touching `raw`, so that a failed download costs nothing.
    archives = [] if root else _download(data)
    clear_dataset(raw)
    with staging(raw) as new:
        folder = new if root is None else Path(root).expanduser()
        manifest: dict[str, Any] = {"format": MANIFEST_FORMAT, "name": data.name, "root": root}
        if archives:
            folder, manifest["root"] = new / DOWNLOADED, (raw / DOWNLOADED).as_posix()
            for archive in archives:
                unpack(archive, folder)
        elif root is None:
            scenes.generate_scenes(data.scenes, new)
        if data.name == "custom":
            source = _caption_source(data)
            settings = {"columns": asdict(data.columns), "holdout": asdict(data.holdout)}
            own = {"source": str(source), "digest": captions_digest(source)}
            manifest["captions"] = own | settings
            names = list_folder(folder)
        else:
            names = _list_files(folder, data.name, shown=root or "data.archives")
        manifest["files"] = folder_digests(folder, names, remember=root is not None)
        if archives:  # such as a readme, which must not be taken for the user's later
            found = {p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()}
            rest = sorted(found - set(names))
            manifest["other_files"] = folder_digests(folder, rest, remember=False)
        write_json(new / MANIFEST, manifest)
    return manifest


def dvc_could_miss_a_change(data: Data, files: Collection[str]) -> bool:
    """DVC sees neither what lies behind a link to a folder, nor that such a link is added."""
    if data.root is None:
        return False
    root = Path(data.root).expanduser()
    parents = {Path(file).parent for file in files}
    folders = {folder for parent in parents for folder in (parent, *parent.parents)}
    if any((root / folder).is_symlink() for folder in folders - {Path()}):
        return True
    if data.name != "custom":
        return False
    source = _caption_source(data)
    if source.is_dir():  # a new link could bring photos with their captions
        return True
    names = {p.file or str(p.id) for p in read_captions(source, data.columns, lambda *_: None)}
    found, _ = Files(files).match(names, caption_folder(source, root))
    return len(found) < len(names)  # or the photos that the caption file still lacks


def _caption_source(data: Data) -> Path:
    return Path(str(data.captions or data.root)).expanduser()


def _download(data: Data) -> list[Path]:
    if data.name == "custom":
        raise UserError(
            "params.yaml: data.root: name your photos and their captions, as in "
            "`rlcap preset custom data.root=photos data.captions=captions.csv`"
        )
    if data.name == "demo":
        return []
    if not data.archives:
        raise UserError(f"{data.name} has no source: set data.root or data.archives")
    return [download(archive) for archive in data.archives]


def _list_files(folder: Path, name: str, shown: str) -> list[str]:
    layout = LAYOUTS[name]
    missing = [file for file in layout.text_files if not (folder / file).is_file()]
    missing += [f"{part}/" for part in layout.photo_folders if not (folder / part).is_dir()]
    if missing:
        raise UserError(f"{shown}: not laid out as {name}: it lacks {', '.join(missing)}")
    photos = [
        f"{part}/{path.name}"
        for part in layout.photo_folders
        for path in (folder / part).iterdir()
        if path.suffix.lower() in PHOTO_SUFFIXES and not path.name.startswith(".")
    ]
    return [*layout.text_files, *sorted(photos)]
