import re

import pytest

from rlcap.errors import UserError
from rlcap.ingest.captions import read_captions
from rlcap.settings.data import Columns

PLAIN = {"a.jpg": ["A kite, red", "None"], "b.jpg": ["Two boats"]}


@pytest.fixture
def read(tmp_path):
    def read(text, **columns):
        """The captions by id. What was left out is in `read.left_out`, and the splits beside it."""
        (tmp_path / "c.csv").write_text(text, encoding="utf-8")
        read.left_out = {}

        def report(_, what, places):
            read.left_out |= {what: places} if places else {}

        photos = read_captions(tmp_path / "c.csv", Columns(**columns), report).photos
        read.splits = [photo.split for photo in photos]
        return {photo.id: list(photo.captions) for photo in photos}

    return read


@pytest.mark.parametrize(
    "text",
    [
        "Trip, 2026;\n;\n File Name ;CAPTION\na.jpg;A kite, red\na.jpg;None\n;\nb.jpg;Two boats",
        "sep=;\nPhoto;Text\na.jpg;A kite, red\na.jpg;None\nb.jpg;Two boats",
        "Photo, caption list\nimage\tcaption\na.jpg\tA kite, red\na.jpg\tNone\nb.jpg\tTwo boats",
        "image,caption\na.jpg,A kite, red\na.jpg,None\nb.jpg,Two boats",
        'image, caption\na.jpg, "A kite, red" \na.jpg, None\n"b.jpg" , Two boats',
        'image,caption,,\na.jpg,"A kite, red",,\na.jpg,None,,\n,,,\nb.jpg,Two boats,,',
        ',,\n,image,caption\n,a.jpg,"A kite, red"\n,a.jpg,None\n,b.jpg,Two boats',
        ',caption,file,by\n0,"A kite, red",a.jpg,A B\n1,None,a.jpg,C D\n2,Two boats,b.jpg,E F',
        "image_name| comment_number| comment\na.jpg| 0| A kite, red\na.jpg| 1| None\n"
        "b.jpg| 0| Two boats",
        "A kite, red;a.jpg\nNone;a.jpg\nTwo boats;b.jpg",
        "A title\na.jpg|A kite, red\na.jpg|None\nb.jpg|Two boats",
        'a.jpg#0,"A kite, red"\na.jpg#1,None\nb.jpg#0,Two boats',
        "id;image_id;file_name;caption\n1;7;a.jpg;A kite, red\n2;7;a.jpg;None\n3;8;b.jpg;Two boats",
        "image;caption\na.jpg;A kite, red\na.jpg;None\nimage;caption\nb.jpg;Two boats",
        "image;captions\na.jpg;['A kite, red', 'None', nan]\nb.jpg;[\"Two boats\"]",
        "image;captions\na.jpg;\"['A kite, red'\n 'None']\"\nb.jpg;['Two boats' None]",
        "image,caption,\na.jpg,A kite, red\na.jpg,None,\nb.jpg,Two boats,",
    ],
)
def test_tables_as_people_save_and_type_them(read, text):
    assert read(text) == PLAIN
    assert not read.left_out


@pytest.mark.parametrize(
    "text",
    [
        "image\tcaption\na.jpg\tA kite, red\tcheck this\tA toy\na.jpg\tNone\nb.jpg\tTwo boats",
        "image;caption;;\na.jpg;A kite, red;check this;A toy\na.jpg;None;;\nb.jpg;Two boats;;",
        'image,caption\na.jpg,"A kite, red", up high,"A toy"\na.jpg,None\nb.jpg,Two boats',
    ],
)
def test_cells_beyond_the_last_column_are_listed_and_their_row_kept(read, text):
    assert read(text) == PLAIN
    assert read.left_out == {"cells beyond the last column": ["line 2", "line 2"]}


def test_an_empty_list_is_an_empty_caption_and_a_mistyped_name_no_header(read):
    assert read("image,caption\na.jpg,[]\nb.jpg,[fog]") == {"a.jpg": [""], "b.jpg": ["[fog]"]}
    assert list(read("a.jgp,A kite\nb.jpg,A boat\nc.jpg,A plum")) == ["a.jgp", "b.jpg", "c.jpg"]


def test_ids_and_numbers_stay_text(read):
    assert read("id,caption\n007,123\n7,NA\n1e3,None") == {
        "007": ["123"],
        "7": ["NA"],
        "1e3": ["None"],
    }


def test_stray_quotes_are_kept_and_swallow_no_row(read):
    text = 'image\tcaption\na.jpg\t"Stop on a sign\nb.jpg\tA nail of 5"\nc.jpg\t"Go" sign\n'
    assert read(text) == {
        "a.jpg": ['"Stop on a sign'],
        "b.jpg": ['A nail of 5"'],
        "c.jpg": ['"Go" sign'],
    }


def test_rows_that_cannot_be_read_are_listed_by_line_and_the_rest_used(read):
    rows = ["image,caption,by", 'a.jpg,"Two\nlines",X', "b.jpg", ",Fog,X", "c.jpg,A kite, red,X"]
    assert read("\n".join([*rows, "d.jpg,,X", "e.jpg,Rain"])) == {
        "a.jpg": ["Two\nlines"],
        "d.jpg": [""],
        "e.jpg": ["Rain"],
    }
    assert read.left_out == {
        "rows that lack a column": ["line 4", "line 5"],
        "rows with more cells than the table has columns": ["line 6"],
    }


@pytest.mark.parametrize(
    ("header", "row", "named", "option", "expected"),
    [
        (
            "image,en,de",
            "a.jpg,A kite,Ein Drache",
            '2 "en", 3 "de"',
            {"caption": "DE"},
            "Ein Drache",
        ),
        ("image,text,caption", "a.jpg,Fog,Rain", '2 "text", 3 "caption"', {"caption": 2}, "Fog"),
        ("image,caption,caption", "a.jpg,Fog,Rain", '3 "caption"', {"caption": "3"}, "Rain"),
        ("left,right,text", "b.jpg,a.jpg,Fog", '1 "left", 2 "right"', {"image": "right"}, "Fog"),
        ("", "a.jpg,A kite,Ein Drache", "2 (no heading), 3 (no", {"caption": 2}, "A kite"),
        ("", "a.jpg,Kite, up high", "header row", {"caption": 2}, "Kite"),
        ("image,Caption #,Words", "a.jpg,1,A kite", '#", 3 "Words"', {"caption": 3}, "A kite"),
    ],
)
def test_columns_that_cannot_be_told_apart(read, header, row, named, option, expected):
    (role,) = option
    message = rf"c\.csv: .*{re.escape(named)}.*--{role}-column.*data\.columns\.{role}"
    with pytest.raises(UserError, match=message):
        read(f"{header}\n{row}")
    assert read(f"{header}\n{row}", **option) == {"a.jpg": [expected]}


def test_options_name_the_columns_of_a_table_that_gives_no_hint(read):
    text = "Liste\nNr;Eins;Zwei\n007;Nebel;Regen"
    assert read(text, image="Nr", caption="Eins,Zwei") == {"007": ["Nebel", "Regen"]}
    assert read("007;Nebel\n008;Regen", image=1, caption=2) == {"007": ["Nebel"], "008": ["Regen"]}
    with pytest.raises(UserError, match='no column Drei among 1 "Nr", 2 "Eins", 3 "Zwei"'):
        read(text, image="Nr", caption="Drei")


def test_splits_by_any_usual_name(read):
    text = "image,caption,Set\na.jpg,Fog,\na.jpg,Sun,Training\nb.jpg,Fog,dev\nc.jpg,Fog,\n"
    read(text)
    assert read.splits == ["train", "val", None]
    read(text, split="none")
    assert read.splits == [None] * 3
    read(text + "d.jpg,Fog,holdout")  # which training refuses by name
    assert read.splits == ["train", "val", None, "holdout"]


def test_a_photo_in_two_splits_is_refused_unless_splits_are_disregarded(read):
    text = "image,caption,split\na.jpg,Fog,train\na.jpg,Sun,test"
    with pytest.raises(UserError, match=r"line 3: photo a\.jpg is in two splits, train and test"):
        read(text)
    assert read(text, split="none") == {"a.jpg": ["Fog", "Sun"]}
