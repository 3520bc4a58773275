"""Copies of a photo that were saved again, through the download and prepare stages."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageDraw, ImageFont

from rlcap.cli import main
from rlcap.data.prepared import Prepared
from rlcap.errors import UserError
from rlcap.files import read_json, write_json
from rlcap.ingest.download.sources import fetch_dataset
from rlcap.ingest.prepare.outputs import prepare_dataset
from rlcap.ingest.prepare.splits import complete_splits
from rlcap.photos.images import PhotoFile
from rlcap.settings.data import Corpus, Data, Holdout

ROOT, RAW, OUTPUT = Path("photos"), Path("raw"), Path("prepared")
HOLDOUT, CORPORA = Holdout(0.3, 0.3), {"main": Corpus(("train",), 1, 9)}


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RLCAP_SCRATCH", str(tmp_path / "scratch"))
    ROOT.mkdir()


def picture(seed):
    noise = np.random.default_rng(seed).integers(256, size=(6, 8, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize((323, 245))


def save(pictures):
    for name, each in pictures.items():
        each.save(ROOT / name)


def prepare(given=None):
    """Each file's split."""
    given = given or dict.fromkeys(sorted(path.name for path in ROOT.iterdir()))
    write_json(Path("c.json"), [{"image": n, "split": s, "text": "fog"} for n, s in given.items()])
    fetch_dataset(Data("custom", str(ROOT), captions="c.json", holdout=HOLDOUT), RAW)
    prepare_dataset(RAW, CORPORA, OUTPUT)
    return {each["file"]: each["split"] for each in read_json(OUTPUT / "photos.json")["photos"]}


def by_name_alone(names):
    return complete_splits(dict.fromkeys(names), HOLDOUT)


def test_copies_take_the_split_of_the_shortest_name_and_move_no_other_photo():
    originals, upright = [f"{n:02}.jpg" for n in range(15)], Image.Exif()
    upright[ExifTags.Base.Orientation] = 6
    for seed, name in enumerate(originals):
        stored = picture(seed)
        stored.save(ROOT / name, exif=upright)
        shown = stored.rotate(-90, expand=True)
        stored.save(ROOT / f"{name} without EXIF.jpg")
        shown.resize((98, 129)).save(ROOT / f"{name} small.jpg", quality=40)
        shown.resize((801, 1057)).save(ROOT / f"{name} large.jpg")
        shown.save(ROOT / f"{name}.webp")
    found, lots = prepare(), by_name_alone(originals)
    assert len(found) == 75 and found == {name: lots[name[:6]] for name in found}
    assert Prepared(OUTPUT).leaks == {}


def screen(text):
    image = Image.new("RGB", (360, 640), "white")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 360, 80), "navy")
    draw.text((20, 200), text, "black", ImageFont.load_default(24))
    return image


def test_pictures_that_are_only_similar_draw_their_own_lots():
    words = ["Sign in to go on", "Your cart is empty", "No new messages", "Payment received"]
    pictures = {f"screen {n}.png": screen(text) for n, text in enumerate(words)}
    for n in range(8):
        pictures[f"blank {n}.png"] = Image.new("L", (50, 50), 100 + n)
        pictures[f"same scene {n}.png"] = scene = picture(0)
        ImageDraw.Draw(scene).ellipse((30 * n, 100, 30 * n + 25, 125), "white")
    for colour in ((200, 0, 0), (0, 102, 0), (50, 27, 255)):  # the same in gray
        pictures[f"shirt {colour}.png"] = shirt = Image.new("RGB", (200, 200), "white")
        shirt.paste(colour, (50, 50, 150, 150))
    save(pictures)
    assert prepare() == by_name_alone(pictures)


def test_very_many_copies_of_one_photo_are_all_joined():
    save({f"{n}.png": picture(n) for n in range(1, 9)})
    for n in range(300):
        picture(0).save(ROOT / f"copy {n}.jpg", quality=50 + n % 5 * 10, comment=str(n))
    assert len({split for name, split in prepare().items() if "copy" in name}) == 1


def test_photos_of_many_bands_are_joined_too():
    for n in range(10):
        bands = np.dstack([picture(n), picture(n + 50)])
        for name, packing in ((f"{n}.tif", None), (f"{n} packed.tif", "zlib")):
            options = {"photometric": "minisblack", "planarconfig": "contig"}
            tifffile.imwrite(ROOT / name, bands, compression=packing, **options)
    found = prepare()
    assert found == {name: found[f"{name[0]}.tif"] for name in found}


def test_given_splits_stay_and_their_leaks_are_counted(capsys):
    seeds = {"train": [0, 1, 2, 2], "restval": [3], "val": [0, 4, 5, 5], "test": [1, 1, 3, 4, 6]}
    given = {}
    for split, own in seeds.items():
        for seed in own:
            given[name := f"{len(given)}.jpg"] = split
            picture(seed).save(ROOT / name, quality=60 + len(given))
    assert prepare(given) == given
    assert Prepared(OUTPUT).leaks == {"val": 1, "test": 4}
    assert "val photos with a copy in an earlier split" in capsys.readouterr().err
    main(["check", "c.json", "--images", str(ROOT), "--json"])
    pairs = json.loads(capsys.readouterr().out)["copies"]
    assert Counter(next(iter(pair.values())) for pair in pairs) == {"val": 1, "test": 4}


def test_a_drawn_split_adds_no_leak_to_a_given_one():
    given = {f"{n}.png": "train" for n in range(24)} | {f"{n}.jpg": "val" for n in range(12)}
    given |= {"0.webp": None}
    save({name: picture(int(Path(name).stem)) for name in given})
    found = prepare(given)
    assert {found[f"{n}.png"] for n in range(12)} == {"train"}
    assert given.keys() - found.keys() == {"0.webp"}  # we would have put it into training
    assert Prepared(OUTPUT).leaks == {"val": 12}


def test_identical_files_leak_only_where_a_published_split_must_keep_them():
    given = {f"{n}.png": split for n, split in enumerate(["train", "val", "test"] * 2)}
    save({name: picture(max(2, int(name[0]))) for name in given})
    assert given.keys() - prepare(given).keys() == {"0.png", "1.png"}
    assert Prepared(OUTPUT).leaks == {}
    images = [{"filename": n, "split": s, "sentences": [{"raw": "a"}]} for n, s in given.items()]
    write_json(Path("dataset_flickr30k.json"), {"images": images})
    fetch_dataset(Data("custom", str(ROOT), captions="dataset_flickr30k.json"), RAW)
    prepare_dataset(RAW, CORPORA, OUTPUT)
    assert Prepared(OUTPUT).leaks == {"test": 1}


def test_a_photo_is_looked_at_once_and_only_as_it_was_listed(monkeypatch):
    save({f"{n}.png": picture(n) for n in range(8)})
    prepare()
    opened, load = [], PhotoFile.load
    monkeypatch.setattr(PhotoFile, "load", lambda p, side: opened.append(p.id) or load(p, side))
    save({"0.png": picture(20), "1 again.jpg": picture(1)})
    found = prepare()
    assert sorted(opened) == ["0.png", "1 again.jpg"] and found["1 again.jpg"] == found["1.png"]

    save({"0.png": picture(21)})
    fetch_dataset(Data("custom", str(ROOT), captions="c.json"), RAW)
    save({"0.png": picture(22)})
    with pytest.raises(UserError, match=r"0\.png: changed since"):
        prepare_dataset(RAW, CORPORA, OUTPUT)


@pytest.mark.slow
def test_on_real_photos_all_copies_are_found_and_no_others(real_data, capsys):
    files = sorted((real_data / "flickr8k/Flicker8k_Dataset").iterdir())
    for path in files:
        (ROOT / path.name).symlink_to(path)
    given = {path.name: "train" for path in files[::2]} | {p.name: "val" for p in files[1::2]}
    for path in files[:300]:
        Image.open(path).resize((112, 112)).save(ROOT / f"small {path.name}", quality=60)
        given[f"small {path.name}"] = "test"
    write_json(Path("c.json"), [{"image": n, "split": s, "text": "fog"} for n, s in given.items()])
    main(["check", "c.json", "--images", str(ROOT), "--json"])
    pairs = {frozenset(pair) for pair in json.loads(capsys.readouterr().out)["copies"]}
    twins = frozenset(["2851198725_37b6027625.jpg", "3050606344_af711c726c.jpg"])  # Flickr8k's own
    assert pairs - {twins} == {frozenset([p.name, f"small {p.name}"]) for p in files[:300]}
