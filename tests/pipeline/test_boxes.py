"""COCO's captions with its true boxes, from download to figure."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from rlcap.data.store import FeatureStore
from rlcap.report.photos import Photos
from support.boxes import write_coco
from support.server import serve
from support.study import Study, tiny_runs

pytestmark = pytest.mark.slow

VAL2014 = ["restval"] * 12 + ["val", "test"] * 3
QUICK = ("headline=ca_s1", "report.gate.variant=ca_s1", "eval.metrics=[cider]", *tiny_runs())
QUICK += tuple(f"runs.{name}.period=0.5" for name in ("ca_s3", "ca_s3_b", "ca_sparse"))
QUICK += ("runs.ca_s1.epochs=8", "runs.ca_s1.lr=0.05", "runs.ca_s1.lr_decay=1")


def assert_tells_of_boxes(study):
    tables = [path for path in study.folder.glob("reports/tables/*") if path.stem != "all"]
    assert {"results", "huang_2", "gate_words"} <= {path.stem for path in tables}
    for path in (*tables, study.folder / "reports/index.html"):
        told = "features: true boxes" if path.suffix == ".csv" else "saw each photo"
        assert told in path.read_text(encoding="utf-8"), path.name


def test_the_preset_downloads_no_photo_and_uses_val2014_alone(tmp_path, monkeypatch):
    coco = write_coco(tmp_path / "coco", [*VAL2014, "train", "train"])
    archive = Path(shutil.make_archive(tmp_path / "coco", "zip", coco))
    md5 = hashlib.md5(archive.read_bytes()).hexdigest()
    with serve(tmp_path) as url:
        archives = f"data.archives=[{{url: '{url}/coco.zip', md5: '{md5}'}}]"
        study = Study(tmp_path / "study", "coco_boxes", archives, *QUICK)
        study.keep(["ca_s1"], ["ca_s1"])
        assert "coco_boxes: 30,504 restval" in study.run("rlcap", "doctor").stdout
        study.build()
    assert FeatureStore(study.folder / "data/features/boxes.h5").ids == list(map(str, range(18)))
    assert [e["image_id"] for e in study.json("reports/captions/ca_s1.json")] == [13, 15, 17]
    assert_tells_of_boxes(study)
    assert (study.folder / "reports/figures/huang_figure_2.png").exists()
    assert "true boxes" in (study.folder / "models/ca_s1/README.md").read_text(encoding="utf-8")

    monkeypatch.chdir(study.folder)
    photos = Photos(Path("data"), "test", [study.json("models/ca_s1/model.json")["encoder"]])
    drawn = np.asarray(picture := photos.picture(13, 200)) != picture.getpixel((0, 99))
    across = drawn.any(axis=2)[75].nonzero()[0]  # a line through both boxes, below their names
    assert picture.size == (200, 100)
    assert set(range(21, 119)) | set(range(151, 179)) <= set(across)
    assert not {10, 130, 190} & set(across)


def test_coco_bottom_up_takes_the_same_folder_and_sees_an_edited_box(tmp_path):
    coco = write_coco(tmp_path / "coco", VAL2014)
    given = f"data.root={coco}", "features.regions.kind=boxes"
    study = Study(tmp_path / "study", "coco_bottom_up", *given, *QUICK)
    study.keep(["sl", "ca_s1"], ["ca_s1"])
    assert "The study will finish" in study.run("rlcap", "doctor").stdout
    study.build()
    assert study.json("models/sl/model.json")["splits"] == ["restval"]
    assert_tells_of_boxes(study)

    path = coco / "annotations/instances_val2014.json"
    path.write_text(path.read_text().replace("150", "50"))
    assert "features@regions" in study.repro("features")
    boxes = FeatureStore(study.folder / "data/features/regions.h5").read([0], regions=True).boxes
    assert boxes[0, 2, 0] == 0.25


def test_train2014_needs_its_own_boxes(tmp_path):
    coco = write_coco(tmp_path / "coco", [*VAL2014, "train"])
    (coco / "annotations/instances_train2014.json").unlink()
    given = f"data.root={coco}", "features.regions.kind=boxes", "eval.metrics=[cider]"
    study = Study(tmp_path / "study", "coco_bottom_up", *given)
    assert "data.name=coco_boxes" in study.run("dvc", "repro", "features", succeeds=False).stderr
    study.run("rlcap", "preset", "coco_bottom_up", "data.name=coco_boxes")
    assert "features@regions" in study.repro("features")


def test_a_folder_without_the_boxes_is_refused(tmp_path):
    shutil.rmtree(write_coco(tmp_path / "coco", VAL2014) / "annotations")
    study = Study(tmp_path / "study", "coco_boxes", f"data.root={tmp_path / 'coco'}")
    done = study.run("python", "stages/download.py", succeeds=False)
    assert "it lacks annotations/instances_val2014.json" in done.stderr
