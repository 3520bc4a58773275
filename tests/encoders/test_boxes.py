"""Features of the kind `boxes`, and the instances files that they are made of."""

import gzip
import json
import math
import zlib

import numpy as np
import pytest
import torch

from rlcap.data.store import FeatureStore
from rlcap.encoders.extract import extract_features
from rlcap.encoders.load import restore_encoder
from rlcap.errors import UserError
from rlcap.files import write_json
from rlcap.photos.images import PhotoFile
from rlcap.photos.instances import read_instances
from rlcap.settings.encoders import BoxFeatures
from support.boxes import instances

CAT, KITE = ("cat", [20, 10, 40, 30]), ("kite", [100, 0, 100, 80])


def encoded(folder, document, ids=("1",), required=(), **settings):
    write_json(source := folder / "instances_val.json", document)
    photos = [PhotoFile(id_, folder, "") for id_ in ids]
    output = folder / f"{len(list(folder.iterdir()))}.h5"
    extract_features(BoxFeatures(source=str(source), **settings), photos, output, required)
    return FeatureStore(output)


def plain_region(category, left, top, right, bottom):
    def normal(name):
        return np.random.RandomState(zlib.crc32(name.encode())).standard_normal(512)

    geometry = {"x": (left + right) / 2, "y": (top + bottom) / 2}
    geometry |= {"width": right - left, "height": bottom - top}
    geometry["size"] = math.sqrt(geometry["width"] * geometry["height"])
    vector = normal(f"category {category}") * (0.6 + geometry["size"])
    return np.maximum(vector + sum((v - 0.5) * normal(name) for name, v in geometry.items()), 0)


def test_a_photo_has_a_region_for_itself_and_then_its_objects_by_size(tmp_path):
    features = encoded(tmp_path, instances({1: [CAT, KITE]})).read([0], regions=True)
    boxes = [(0, 0, 1, 1), (0.5, 0, 1, 0.8), (0.1, 0.1, 0.3, 0.4)]
    names = ("the whole photo", "kite", "cat")
    expected = np.stack([plain_region(name, *box) for name, box in zip(names, boxes, strict=True)])
    np.testing.assert_allclose(features.boxes[0], boxes, atol=1e-3)
    np.testing.assert_allclose(features.regions[0], expected, rtol=1e-3, atol=1e-6)
    np.testing.assert_allclose(features.pooled[0], expected.mean(axis=0), rtol=1e-3, atol=1e-6)


def test_the_smallest_objects_and_crowds_are_left_out_and_an_empty_photo_stays(tmp_path):
    document = instances({1: [CAT, KITE, ("cat", [0, 0, 200, 100])], 2: []})
    document["annotations"][2]["iscrowd"] = 1
    store = encoded(tmp_path, document, ("2", "1"), regions=2)
    assert store.region_counts([0, 1]).tolist() == [1, 2]
    assert store.read([1], regions=True).boxes[0, 1, 0] == 0.5


def test_neither_the_files_order_nor_its_numbers_for_the_categories_matter(tmp_path):
    twin = ("dog", CAT[1])
    first, second = instances({1: [CAT, twin, KITE]}), instances({1: [KITE, twin, CAT]})
    second["annotations"][0] |= {"image_id": 1.0, "category_id": "0"}
    assert first["categories"] != second["categories"]
    a, b = (encoded(tmp_path, each).read([0], regions=True) for each in (first, second))
    assert torch.equal(a.regions, b.regions)


def test_a_box_is_cut_at_the_photos_edge_and_a_photo_is_found_by_its_name(tmp_path):
    document = instances({1: [("cat", [-20, 50, 400, 51])]})
    store = encoded(tmp_path, document, [document["images"][0]["file_name"]])
    assert store.read([0], regions=True).boxes[0, 1].tolist() == [0, 0.5, 1, 1]


def test_a_folder_gives_its_instances_files_and_no_others(tmp_path):
    (folder := tmp_path / "annotations").mkdir()
    settings, photos = BoxFeatures(source=str(folder)), [PhotoFile(i, folder, "") for i in "12"]
    write_json(folder / "captions_val2014.json", {})
    with pytest.raises(UserError, match="annotations: holds no instances file"):
        extract_features(settings, photos, tmp_path / "boxes.h5")
    write_json(folder / "instances_train2014.json", instances({1: [CAT]}))
    packed = gzip.compress(json.dumps(instances({2: [CAT, KITE]})).encode())
    (folder / "instances_val2014.json.gz").write_bytes(packed)
    write_json(folder / "instances_train2014.json.bak", instances({1: [CAT, KITE]}))
    extract_features(settings, photos, tmp_path / "boxes.h5")
    assert FeatureStore(tmp_path / "boxes.h5").region_counts([0, 1]).tolist() == [2, 3]


def test_a_photo_that_no_file_lists_is_not_taken_for_an_empty_one(tmp_path):
    document = instances({1: [CAT]})
    assert encoded(tmp_path, document, "12", max_skipped=0.5).ids == ["1"]
    with pytest.raises(UserError, match=r"2: not in instances_val\.json; max_skipped"):
        encoded(tmp_path, document, "12")
    with pytest.raises(UserError, match="scored whole or not at all"):
        encoded(tmp_path, document, "12", required={"2"}, max_skipped=0.5)


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("annotations", {"bbox": [1, 2, 3]}, r"annotations\[0\].bbox: expected left, top, width"),
        ("annotations", {"bbox": [1, 2, -3, 4]}, r"annotations\[0\].bbox: expected left, top"),
        ("annotations", {"bbox": [1, 2, math.nan, 4]}, r"annotations\[0\].bbox\[2\]: expected a"),
        ("annotations", {"category_id": 99}, r"annotations\[0\]: categories has no id 99"),
        ("annotations", {"image_id": None}, r"annotations\[0\].image_id: expected text"),
        ("images", {"width": 0}, r"images\[0\].width: must be above 0"),
    ],
)
def test_a_fault_is_named_by_file_and_place(tmp_path, part, change, message):
    document = instances({1: [CAT]})
    document[part][0] |= change
    write_json(tmp_path / "a.json", document)
    with pytest.raises(UserError, match=rf"a\.json: {message}"):
        read_instances([tmp_path / "a.json"])


def test_a_file_of_captions_is_refused(tmp_path):
    document = instances({1: []}) | {"annotations": [{"image_id": 1, "caption": "a cat"}]}
    with pytest.raises(UserError, match=r"annotations\[0\].category_id: missing"):
        encoded(tmp_path, document)


def test_a_model_on_boxes_says_why_it_captions_no_photo(tmp_path):
    with pytest.raises(UserError, match="true boxes, which a new photo lacks"):
        restore_encoder(encoded(tmp_path, instances({1: []})).encoder, torch.device("cpu"))


@pytest.mark.parametrize("layout", [{}, {"separators": (",", ":")}, {"indent": 1}], ids=str)
def test_outlines_change_nothing_wherever_they_stand(tmp_path, layout):
    document = instances({1: [CAT, KITE, ('"segmentation": [1]', [0, 0, 9, 9])]})
    write_json(plain := tmp_path / "plain.json", document)
    first, second, third = document["annotations"]
    outline = {"segmentation": [[1.5, 2e-7, -3], [4, 5]]}
    document["annotations"] = [outline | first, second | outline, {"segmentation": []} | third]
    (outlined := tmp_path / "outlined.json").write_text(json.dumps(document, **layout))
    assert read_instances([outlined]) == read_instances([plain])
    assert read_instances([outlined])["1"].objects[-1].category == '"segmentation": [1]'
