import base64
from pathlib import Path

import numpy as np
import pytest
import torch

from rlcap.data.store import FeatureStore
from rlcap.encoders.extract import extract_features
from rlcap.encoders.load import restore_encoder
from rlcap.errors import UserError
from rlcap.photos.images import PhotoFile
from rlcap.settings.encoders import BottomUpFeatures


def packed(values):
    return base64.b64encode(np.asarray(values, "<f4").tobytes()).decode()


def vectors(image_id, count):
    return torch.arange(count * 8.0).view(count, 8) + image_id


def line(image_id, count=2, **changes):
    columns = {
        "id": image_id,
        "width": 200,
        "height": 100,
        "count": count,
        "boxes": packed([[50, 50, 200, 101]] * count),
        "features": packed(vectors(image_id, count).numpy()),
    }
    return "\t".join(map(str, (columns | changes).values())) + "\r\n"


def imported(source, ids, max_skipped=0.0):
    output = source.parent / "out.h5"
    photos = [PhotoFile(photo, Path("unread.jpg"), photo) for photo in ids]
    settings = BottomUpFeatures(source=str(source), max_skipped=max_skipped)
    extract_features(settings, photos, output)
    return FeatureStore(output)


def test_lines_of_several_files_are_matched_by_id(tmp_path):
    folder = tmp_path / "features"
    folder.mkdir()
    (folder / "train.tsv.0").write_text(line(9, 3) + line(5) + "\n")
    (folder / "val.tsv").write_text(line(70, 1) + line(42))
    (folder / "._val.tsv").write_text("junk")
    ids = ["42", "COCO_train2014_000000000009.jpg", "70.jpg"]
    store = imported(folder, ids)
    features = store.read([0, 1, 2], regions=True)
    assert store.ids == ids
    assert features.mask.sum(1).tolist() == [2, 3, 1]
    for row, expected in enumerate([vectors(42, 2), vectors(9, 3), vectors(70, 1)]):
        assert torch.equal(features.regions[row, : len(expected)], expected.half())
        assert torch.equal(features.pooled[row], expected.mean(0).half())
    assert features.boxes[0, 0].tolist() == [0.25, 0.5, 1, 1]
    with pytest.raises(UserError, match="can't be computed for new photos"):
        restore_encoder(store.encoder, torch.device("cpu"))


def test_the_identity_follows_the_content(tmp_path):
    identities = []
    for name, count in [("a.tsv", 2), ("b.tsv", 2), ("a.tsv", 3)]:
        (tmp_path / name).write_text(line(1, count))
        identities.append(imported(tmp_path / name, ["1"]).encoder)
    assert identities[0] == identities[1] != identities[2]


def test_photos_without_a_line_are_skipped_up_to_a_share(tmp_path, capsys):
    (tmp_path / "a.tsv").write_text(line(1))
    store = imported(tmp_path / "a.tsv", ["2", "1"], max_skipped=0.5)
    assert (store.ids, list(store.skipped)) == (["1"], ["2"])
    assert "photos without a line: 1 left out (2)" in capsys.readouterr().err
    with pytest.raises(UserError, match="max_skipped"):
        imported(tmp_path / "a.tsv", ["2", "1"], max_skipped=0.4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2,200,100\n", "1 columns"),
        (line(1), "image 1 is also in .*line 1"),
        (line(2, width=0), "image_w, image_h and num_boxes must be"),
        (line(2)[:-9], "features is not base64"),
        (line(2, features=""), "features is not base64"),
        (line(2, boxes=packed([1, 2, 3, 4])), "boxes has 4 numbers"),
        (line(2, features=packed([1, 2, 3, 4])), "2 numbers a region, but others have 8"),
        (line(2, features=packed([np.nan] * 16)), ".*NaN"),
    ],
    ids=["commas", "repeated", "width", "cut", "empty", "boxes", "dim", "nan"],
)
def test_a_bad_line_is_named(tmp_path, text, cause):
    (tmp_path / "a.tsv").write_text(line(1) + text)
    with pytest.raises(UserError, match=rf"a\.tsv, line 2: {cause}"):
        imported(tmp_path / "a.tsv", ["1", "2"])
    assert not (tmp_path / "out.h5").exists()


def test_a_missing_source_is_named(tmp_path):
    with pytest.raises(UserError, match=r"gone: .* TSV file"):
        imported(tmp_path / "gone", ["1"])
