"""DVC's commands neither lose nor share what is the user's, and experiments share their work."""

import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rlcap.files import write_text
from support.study import TINY_CUSTOM, Study, own_photos

pytestmark = pytest.mark.slow

NAMES = [f"{n:02}.png" for n in range(12)]


def without_training(study):
    """`dvc exp apply` wants the outputs of every stage."""
    text = (study.folder / "dvc.yaml").read_text(encoding="utf-8")
    study.edit("dvc.yaml", text, text.partition("  features:")[0])
    return study


@pytest.mark.parametrize("how", ["preset", "by hand", "experiment"])
def test_photos_and_captions_inside_the_study_stay_out_of_git(tmp_path, how):
    study = without_training(Study(tmp_path / "s", "custom"))
    data, options = own_photos(study.folder / "my photos #1 [é]", NAMES), []
    if how == "preset":
        study.run("rlcap", "preset", "custom", *data)
    elif how == "by hand":
        with study.params() as values:
            values["data"] |= {"root": "my photos #1 [é]", "captions": "captions.csv"}
    else:
        options = ["-S", "data.root='my photos #1 [é]'", "-S", "data.captions=captions.csv"]
    study.run("dvc", "exp", "run", "--name", "one", *options)
    committed = study.run("git", "log", "--all", "--name-only").stdout
    assert "params.yaml" in committed and not re.search(r"\d\d\.png|captions\.csv", committed)

    study.edit("captions.csv", "kite 1", "kite, corrected")
    study.run("dvc", "exp", "apply", "one")
    assert "corrected" in (study.folder / "captions.csv").read_text()


def test_files_in_data_raw_are_neither_deleted_nor_pushed(tmp_path):
    study = without_training(
        Study(tmp_path / "s", "demo", "data.scenes={train: 9, val: 1, test: 1}")
    )
    raw = study.folder / "data/raw"
    mine = [raw / name for name in ("a.jpg", "train2014/a.jpg", "dataset_coco.json")]
    for path in mine:
        write_text(path, "private")
    study.repro()
    write_text(raw / "scenes/mine.png", "private")
    assert study.repro() == []
    study.run("dvc", "remote", "add", "--default", "storage", tmp_path / "storage")
    study.commit()
    study.run("dvc", "push")
    study.run("dvc", "exp", "run", "--name", "one", "-S", "data.scenes.train=8")
    study.run("git", "reset", "--hard")
    study.run("dvc", "checkout", "--force")
    study.run("dvc", "exp", "apply", "one")
    assert {path.read_text() for path in (*mine, raw / "kept_1/scenes/mine.png")} == {"private"}
    assert len(list(raw.glob("scenes/*"))) == 10
    pushed = [path.read_bytes() for path in (tmp_path / "storage").rglob("*") if path.is_file()]
    assert len(pushed) > 5 and b"private" not in pushed


def test_experiments_in_copies_share_features_and_resume(tmp_path):
    trial = (*TINY_CUSTOM, "runs.best.batch_size=12")  # so that it need not learn anything
    study = Study(tmp_path / "s", "custom", *own_photos(tmp_path / "photos", NAMES), *trial)
    study.environment["RLCAP_CHECKPOINT_SECONDS"] = "0"
    command = ["dvc", "exp", "run", "--temp", "-S", "runs.best.epochs=40", "train@best"]
    options = {"cwd": study.folder, "env": study.environment, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        while process.poll() is None and not list(study.folder.glob(".scratch/training/[!.]*")):
            time.sleep(0.01)
        assert process.poll() is None, "no checkpoint came to the study's scratch folder"
        os.killpg(process.pid, signal.SIGKILL)
    shards = {path: path.stat().st_mtime_ns for path in study.folder.glob(".scratch/features/*/*")}

    # Two at once, on the same checkpoint, and with no help from DVC's run cache.
    def again(name):
        time.sleep(3 * (name == "b"))  # DVC sets up one experiment at a time
        return study.run(*command, "--name", name, "--force").stderr

    with ThreadPoolExecutor(2) as pool:
        said = list(pool.map(again, "ab"))
    assert "resuming at step" in said[0]
    assert shards == {p: p.stat().st_mtime_ns for p in study.folder.glob(".scratch/features/*/*")}
    refs = study.run("git", "for-each-ref", "--format=%(refname)", "refs/exps").stdout.split()
    ends = [ref for ref in refs if ref.endswith(("/a", "/b"))]
    curves = [study.run("git", "show", f"{ref}:reports/curves/best.csv").stdout for ref in ends]
    assert len(shards) == 1 and len(curves) == 2 and curves[0] == curves[1]
