import json
import re

import pytest

from rlcap.errors import UserError
from rlcap.ingest.captions import read_captions
from rlcap.ingest.captions.entries import Photo

AWKWARD = 'Runner #7, "Zoë", waves\u2028and\x0cgrins 🙂'


def read(folder, content, name="captions.json"):
    path = folder / name
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return read_captions(path).photos


def karpathy(name="a.jpg", captions=("A kite.",), **fields):
    return {"filename": name, "sentences": [{"raw": raw} for raw in captions], **fields}


def test_coco_annotations(tmp_path, capsys):
    images = [{"id": 9, "file_name": "9.jpg"}, {"id": "007", "file_name": "7.jpg"}, {"id": 1}]
    pairs = [("007", "None"), (9, AWKWARD), ("9", "123"), (55, "Nobody's.")]
    annotations = [{"image_id": photo, "caption": caption} for photo, caption in pairs]
    assert read(tmp_path, {"images": images, "annotations": annotations}) == [
        Photo(9, "9.jpg", None, (AWKWARD, "123")),
        Photo("007", "7.jpg", None, ("None",)),
        Photo(1, "", None, ()),
    ]
    assert "1 left out (55)" in capsys.readouterr().err


def test_coco_annotations_need_no_list_of_images(tmp_path):
    document = {"annotations": [{"image_id": 3, "caption": "A kite."}]}
    assert read(tmp_path, document) == [Photo(3, "", None, ("A kite.",))]


def test_karpathy_json(tmp_path):
    images = [
        karpathy("a.jpg", [AWKWARD, "", None], filepath="val2014", cocoid=0, split="restval"),
        karpathy("b.jpg", split="test", imgid=1),
    ]
    assert read(tmp_path, {"images": images}) == [
        Photo(0, "val2014/a.jpg", "restval", (AWKWARD, "", "")),
        Photo("b.jpg", "b.jpg", "test", ("A kite.",)),
    ]


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_flickr_tokens(tmp_path, capsys, start, newline):
    lines = [f"a b#1.jpg#0\t{AWKWARD}", "", "c.jpg.1#0 See x.jpg#2 too", "a b#1.jpg#1\t", ""]
    assert read(tmp_path, start + newline.join(lines), "token.txt") == [
        Photo("a b#1.jpg", "a b#1.jpg", None, (AWKWARD, "")),
        Photo("c.jpg.1", "c.jpg.1", None, ("See x.jpg#2 too",)),
    ]
    assert not capsys.readouterr().err


def test_unreadable_token_lines_are_listed_and_the_rest_used(tmp_path, capsys):
    text = "My captions\na.jpg#0\tA kite .\nin the sky\na.jpg#1\tA bird .\tcheck this"
    photos = read(tmp_path, text, "token.txt")
    assert photos == [Photo("a.jpg", "a.jpg", None, ("A kite .",))]
    assert "3 left out (line 1, line 3, line 4)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"images":\n[', "line 2: not valid JSON"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
        ({"kites": []}, "JSON of no format that rlcap knows"),
        ({"images": []}, "holds no captions"),
        ({"annotations": {}}, '"annotations" must be a list'),
        ({"annotations": ["a kite"]}, "annotations[0]: expected an object"),
        ({"annotations": [{"image_id": 1, "bbox": []}]}, 'annotations[0]: "caption" is missing'),
        ({"annotations": [{"image_id": True, "caption": "x"}]}, "must be a whole number or text"),
        ({"images": [karpathy(captions=["x", [5]])]}, 'images[0].sentences[1]: "raw" must be text'),
        ({"images": [karpathy(), karpathy()]}, "a.jpg is listed twice"),
        ({"images": [karpathy(split="val"), karpathy(split="test")]}, "two splits, val and test"),
        ({"images": [karpathy(captions=["x" * 10_001])]}, "a caption of 10,001 characters"),
    ],
)
def test_malformed_json_is_refused_by_file_place_and_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"captions\.json.*{re.escape(message)}"):
        read(tmp_path, content)


def test_a_text_file_of_another_kind_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"notes\.txt, line 1: not a caption file"):
        read(tmp_path, "Buy a kite\nFly it\n", "notes.txt")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["token.txt", "table.csv", "metadata.jsonl", "coco.json"])
def test_another_encoding_is_refused(tmp_path, name, encoding):
    (tmp_path / name).write_bytes("a.jpg#0\tA café".encode(encoding))
    with pytest.raises(UserError, match=rf"{name}: not UTF-8, in line 1"):
        read_captions(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("book.xlsx", "PK", 'save its sheet as "CSV UTF-8"'),
        ("a.json.gz", "{}", "not a whole gzip file"),
        ("a.json", "[" + "9" * 5000 + "]", "a number of thousands of digits"),
        ("a.jsonl", '{"file_name": "a.jpg", "text": "A kite"}\n\n{"file', "line 3: not valid JSON"),
        ("a.jsonl", "\n[1]", "line 2: expected an object"),
        ("a.csv", "", "holds no captions"),
        ("a.csv", "image,caption\n", "holds no captions"),
    ],
    ids=lambda value: value[:12],
)
def test_other_files_are_refused(tmp_path, name, content, message):
    with pytest.raises(UserError, match=rf"{name}.*{message}"):
        read(tmp_path, content, name)


def test_numbers_and_half_an_emoji_in_json_become_text_that_can_be_stored(tmp_path):
    text = '{"id": "007", "text": 123}\n{"id": 8, "text": ["NA", "a kite \\ud83d"]}'
    assert read(tmp_path, text, "a.jsonl") == [
        Photo("007", "007", None, ("123",)),
        Photo("8", "8", None, ("NA", "a kite ?")),
    ]


@pytest.mark.parametrize(
    ("file", "photos", "captions", "id_type"),
    [
        ("captions/captions_val2017.json", 5000, 25_014, int),
        ("captions/captions_val2014.json.gz", 40_504, 202_654, int),
        ("captions/flickr8k_kaggle_captions.txt", 8091, 40_455, str),
        ("captions/flickr30k_results_head.csv", 2, 10, str),
        ("flickr8k/Flickr8k.token.txt", 8092, 40_460, str),
    ],
)
@pytest.mark.slow
def test_official_files(real_data, file, photos, captions, id_type):
    found = read_captions(real_data / file).photos
    assert (len(found), sum(len(photo.captions) for photo in found)) == (photos, captions)
    assert {type(photo.id) for photo in found} == {id_type}


def test_flickr8k_s_token_file_and_its_kaggle_copy_give_the_same_captions(real_data):
    official = read_captions(real_data / "flickr8k/Flickr8k.token.txt").photos
    kaggle = read_captions(real_data / "captions/flickr8k_kaggle_captions.txt").photos
    assert [photo for photo in official if photo.id != "2258277193_586949ec62.jpg.1"] == kaggle
