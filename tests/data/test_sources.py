import hashlib
import shutil
from pathlib import Path

import pytest

from rlcap.config import Archive, Data, Scenes
from rlcap.data.sources import fetch_dataset
from rlcap.errors import UserError
from rlcap.files import file_digest, read_json
from support.server import serve

FILES = ["dataset_coco.json", "train2014/a.jpg", "train2014/b.JPG", "val2014/c.jpg"]
CLUTTER = ["dataset_flickr30k.json", "val2014/._c.jpg", "val2014/.DS_Store", "val2014/Thumbs.db"]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("RLCAP_SCRATCH", str(tmp_path / "scratch"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "mes données"
    for name in FILES + CLUTTER:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def fetch(data, raw):
    fetch_dataset(data, raw)
    return read_json(raw / "manifest.json")


def digests(root):
    return {name: file_digest(root / name) for name in FILES}


def test_a_local_root_is_listed_and_nothing_is_fetched_or_copied(root, tmp_path):
    log = []
    with serve(root, log=log) as url:
        data = Data("coco", str(root), (Archive(f"{url}/coco.zip", "0" * 32),))
        manifest = fetch(data, tmp_path / "raw")
    assert manifest == {"format": 1, "name": "coco", "root": str(root), "files": digests(root)}
    assert list(manifest["files"]) == FILES
    assert [path.name for path in (tmp_path / "raw").iterdir()] == ["manifest.json"]
    assert not log


@pytest.mark.parametrize("prefix", ["", "~/"])
def test_the_root_is_stored_as_it_was_written(root, tmp_path, monkeypatch, prefix):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert fetch(Data("coco", prefix + root.name), Path("raw"))["root"] == prefix + root.name


def test_the_manifest_follows_a_photo_s_content(root, tmp_path):
    before = fetch(Data("coco", str(root)), tmp_path / "raw")["files"]
    (root / "val2014/c.jpg").write_text("val2014/C.jpg")
    after = fetch(Data("coco", str(root)), tmp_path / "raw")["files"]
    assert [name for name in FILES if before[name] != after[name]] == ["val2014/c.jpg"]


def test_archives_unpack_to_the_same_dataset(root, tmp_path):
    paths = [
        Path(shutil.make_archive(tmp_path / "site" / part, "zip", root, part))
        for part in ("train2014", "val2014", "dataset_coco.json")
    ]
    with serve(tmp_path / "site") as url:
        archives = tuple(
            Archive(f"{url}/{path.name}", hashlib.md5(path.read_bytes()).hexdigest())
            for path in paths
        )
        manifest = fetch(Data("coco", archives=archives), tmp_path / "raw")
    assert manifest["root"] is None
    assert manifest["files"] == digests(root) == digests(tmp_path / "raw")


def test_the_demo_manifest_has_the_same_bytes_in_any_folder(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    for raw in (first, second):
        assert len(fetch(Data("demo", scenes=Scenes(3, 1, 1)), raw)["files"]) == 6
    assert (first / "manifest.json").read_bytes() == (second / "manifest.json").read_bytes()


def test_a_failed_fetch_says_what_is_missing_and_leaves_no_manifest(root, tmp_path):
    fetch(Data("coco", str(root)), tmp_path / "raw")
    shutil.rmtree(root / "val2014")
    with pytest.raises(UserError, match="not laid out as coco: it lacks val2014/"):
        fetch(Data("coco", str(root)), tmp_path / "raw")
    assert not (tmp_path / "raw/manifest.json").exists()


def test_a_dataset_needs_a_source(tmp_path):
    with pytest.raises(UserError, match=r"set data\.root or data\.archives"):
        fetch(Data("flickr8k"), tmp_path)
    with pytest.raises(UserError, match="absent is not a folder"):
        fetch(Data("flickr8k", str(tmp_path / "absent")), tmp_path)
