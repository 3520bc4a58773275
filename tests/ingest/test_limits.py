"""Small files that would unpack to more rows than memory holds."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet

from rlcap.errors import UserError
from rlcap.ingest.captions import read_captions
from rlcap.photos.instances import read_instances

MANY = 2_000_001
LINES = "has 2,000,00. lines; the limit is 2,000,000"
RECORDS = "has 2,000,001 records; the limit is 2,000,000"
CONTAINERS = "limit of 10,000,000 objects and lists"
CELLS = "cells.*; the limit is 30,000,000"
# Each file's start, the part that it repeats and how often, its end, and the cause of its refusal.
FILES = {
    "table.csv": ("image,caption\n", "a.jpg,dog\n", MANY, "", LINES),
    "flickr.txt": ("", "a.jpg#0\tdog\n", MANY, "", LINES),
    "names.txt": ("", "a.jpg\n", MANY, "", LINES),
    "lines.jsonl": ("", '{"image":"a.jpg","text":"dog"}\n', MANY, "", LINES),
    "records.json": ("[", "{},", MANY - 1, "{}]", RECORDS),
    "coco.json": ('{"annotations":[', "{},", MANY - 1, "{}]}", RECORDS),
    "mapping.json": ("{", '"a.jpg":"b",', MANY - 1, '"a.jpg":"b"}', RECORDS),
    "nested.json": ('[{"a":[', "[[[[[]]]]],", MANY, "0]}]", CONTAINERS),
    "wide.csv": ("image,caption\na.jpg,dog", ",", 15 * MANY, "", CELLS),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def packed(name, text):
    (path := Path(f"{name}.gz")).write_bytes(gzip.compress(text.encode(), 1))
    return path


@pytest.mark.parametrize("name", FILES)
def test_too_many_rows_or_values_are_refused(name):
    start, part, count, end, cause = FILES[name]
    with pytest.raises(UserError, match=f"{name}.gz: .*{cause}"):
        read_captions(packed(name, start + part * count + end))


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_a_table_of_24_million_rows_is_refused_within_2_gb():
    path = packed("table.csv", "image,caption\n" + "a.jpg,dog\n" * 24_000_000)
    limited = 'ulimit -v 2000000; OPENBLAS_NUM_THREADS=1 exec "$@"'
    command = ["sh", "-c", limited, "sh", sys.executable, "-m", "rlcap", "check", path]
    assert b"has 24,000,001 lines" in subprocess.run(command, capture_output=True).stderr


def test_one_row_cannot_multiply_its_photos_by_its_captions():
    row = {"image": [f"{n}.jpg" for n in range(1500)], "caption": ["a dog"] * 1500}
    with pytest.raises(UserError, match="captions or more; the limit is 2,000,000"):
        read_captions(packed("square.json", json.dumps([row])))


def test_the_files_of_a_folder_count_together():
    for split in ("train", "val"):
        packed(f"{split}.json", json.dumps({f"{split}.jpg": ["a b"] * (MANY // 2 + 1)}))
    with pytest.raises(UserError, match="2,000,002 captions or more"):
        read_captions(Path())


def test_sidecars_count_together():
    for name in "ab":
        Path(f"{name}.txt").write_text("a\n" * (MANY // 2 + 1))
    with pytest.raises(UserError, match="2,000,002 lines or more"):
        read_captions(Path())


def test_cells_count_although_they_are_empty():
    keys = dict.fromkeys((f"caption_{n}" for n in range(199)), "dog")
    with pytest.raises(UserError, match=CELLS):
        read_captions(packed("sparse.json", json.dumps([keys | {"image": "a"}, *[{}] * 150_000])))


def test_a_parquet_file_of_too_many_rows_is_refused():
    parquet.write_table(pyarrow.table({"text": pyarrow.nulls(MANY)}), "rows.parquet")
    with pytest.raises(UserError, match="has 2,000,001 rows; the limit is 2,000,000"):
        read_captions(Path("rows.parquet"))


def test_a_file_of_boxes_has_the_limit_of_objects_too():
    with pytest.raises(UserError, match=CONTAINERS):
        read_instances([packed("boxes.json", "[" + "[[[[[]]]]]," * MANY + "0]")])
