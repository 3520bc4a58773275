"""`rlcap doctor` on tiny studies, with set timings, so that its hours can be checked by hand."""

import base64
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from rlcap.decoding.search import Search
from rlcap.errors import UserError
from rlcap.study.doctor import machine, rehearsal, timing, training
from rlcap.study.doctor.run import examine
from rlcap.study.presets import apply_preset
from support.server import serve
from support.study import PARAMS, PROJECT, TINY_CUSTOM, TINY_DEMO, own_photos

STEP, PHOTO = 100.0, 1000.0  # seconds, beside which all that is really timed is nothing


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Gives a function that writes params.yaml into the working directory."""
    shutil.copytree(PROJECT / "presets", (folder := tmp_path / "study") / "presets")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("RLCAP_DEVICE", "cpu")
    monkeypatch.setenv("RLCAP_SCRATCH", str(tmp_path / "scratch"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(training, "seconds_a_step", lambda step, _: [step(), STEP][1])
    monkeypatch.setattr(rehearsal, "seconds_a_photo", lambda work, *_: [work(1), PHOTO][1])

    def write(preset, *overrides, only=None):
        apply_preset(preset, overrides, path := folder / "params.yaml")
        if only:
            values = yaml.safe_load(path.read_text())
            for part in ("runs", "variants"):
                values[part] = {name: values[part][name] for name in only}
            path.write_text(yaml.safe_dump(values | {"headline": only[0]}))
        return folder

    return write


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_every_stage_is_rehearsed_and_projected_and_nothing_is_changed(study, capsys):
    folder = study("demo", *TINY_DEMO, "seeds=[0,1]", "runs.ca_s2_b.epochs=100")
    before = contents(folder)
    seconds = examine(jobs=1).seconds
    assert contents(folder) == before
    assert list(seconds) == [
        "features@grid",
        *(f"train@{name}" for name in PARAMS["runs"]),
        *(f"evaluate@{name}" for name in PARAMS["variants"]),
    ]
    # Two seeds; 15 steps an epoch; 10 photos to validate and to test; 2 beams and 4 weights.
    by_hand = {
        "train@sl": 5 * 15 * STEP + (6 + 2) * 10 * PHOTO,
        "train@ren_full": 15 * STEP + (2 + 5) * 10 * PHOTO,
        "evaluate@ren_full": (5 + 1) * 10 * PHOTO,  # its sweep, and on validation the winner
        "evaluate@sl_rawvn": (5 + 1) * 10 * PHOTO,
        "evaluate@ren_const_value": (1 + 5 + 1) * 10 * PHOTO,
        "evaluate@ca_ensemble": 2 * 10 * PHOTO,
    }
    assert {name: seconds[name] / 2 for name in by_hand} == pytest.approx(by_hand, abs=STEP / 2)
    chain = "features@grid, train@ca_s1_b, train@ca_s2_b, train@ca_s3_b, evaluate@ca_ensemble"
    hours = 2 * (102 * 15 * STEP + (2 + 101 + 2 + 2) * 10 * PHOTO) / 3600
    assert f"{hours:.1f} h: {chain}\n" in capsys.readouterr().out


def test_all_faults_are_named_at_once_with_their_remedies(study, monkeypatch, capsys):
    huge = "runs.updown_xe.network.hidden_size=1000000"
    study("demo", *TINY_DEMO, huge, "eval.metrics=[meteor]", only=["ca_s1", "updown_xe"])
    monkeypatch.setattr("rlcap.scoring.java.shutil.which", lambda _: None)
    monkeypatch.setattr(machine.shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    monkeypatch.setattr("rlcap.evaluation.steps.trace", lambda *_: {}["a slip in my edit"])
    with pytest.raises(UserError, match="will not finish") as error:
        examine()
    faults = dict(line.strip().split(": ", 1) for line in str(error.value).splitlines()[1:])
    assert list(faults) == ["meteor", "train@updown_xe", "evaluate@ca_s1", "disk"]
    assert "install a Java runtime" in faults["meteor"] and "RLCAP_SCRATCH" in faults["disk"]
    assert "lower the network's sizes" in faults["train@updown_xe"]
    assert "a slip in my edit" in faults["evaluate@ca_s1"]
    shown = capsys.readouterr()
    assert "Traceback" in shown.err and "will finish" not in shown.out


def test_too_little_memory_is_a_fault_and_too_many_jobs_get_advice(study, monkeypatch, capsys):
    study("demo", *TINY_DEMO, only=["ca_s1"])
    monkeypatch.setattr(machine, "peak_memory", lambda: 4e9)
    monkeypatch.setattr(machine, "device_memory", lambda _: 9e9)
    examine(jobs=3)
    assert "use `rlcap repro --jobs 2`" in capsys.readouterr().out
    monkeypatch.setattr(machine, "device_memory", lambda _: 3e9)
    with pytest.raises(UserError, match=r"memory: a stage needs up to 4\.0 GB.*3\.0 GB are free"):
        examine()


def test_before_a_download_the_published_shape_stands_in(study, tmp_path, monkeypatch, capsys):
    (archive := tmp_path / "coco.zip").write_bytes(bytes(10**7))
    asked, check = [], machine.check_disks
    monkeypatch.setattr("rlcap.study.doctor.run.check_disks", lambda s: asked.append(s) or check(s))
    with serve(tmp_path) as url:
        archives = f"data.archives=[{{url: '{url}/coco.zip', md5: {'a' * 32}}}]"
        study("demo", *TINY_DEMO, "data.name=coco", archives, only=["ca_s1"])
        seconds = examine().seconds
        archive.unlink()
        with pytest.raises(UserError, match=r"coco\.zip: cannot be downloaded \(404\)"):
            examine()
    assert seconds["train@ca_s1"] == 5 * 28_322 * STEP + 6 * 5000 * PHOTO
    assert "Assumed: coco is not downloaded yet" in capsys.readouterr().out
    sizes = {path.name[-8:]: size for path, size in asked[0].items()}
    # In half precision: 2 x 2 regions and their mean, of ResNet-18's 512 numbers, and 4 boxes.
    assert sizes["grid.h5"] == sizes["features"] == 123_287 * 2 * (5 * 512 + 4 * 4)
    assert list(sizes.values()).count(10**7) == 2  # the archive, and what it holds


def test_a_users_photos_are_read_and_weights_that_are_missing_stop_it(study, tmp_path, capsys):
    data = own_photos(tmp_path / "photos", [f"{n}.png" for n in range(30)])
    study("custom", *TINY_CUSTOM, *data)
    assert list(examine().seconds) == ["features@siglip", "train@best", "evaluate@best"]
    assert "custom: 24 train, 2 val, 4 test photos" in capsys.readouterr().out
    (weights := tmp_path / "mine.safetensors").write_text("not weights")
    study("custom", *TINY_CUSTOM, *data, f"features.siglip.source={weights}")
    with pytest.raises(UserError, match=r"features@siglip: .*mine\.safetensors: not a"):
        examine()


def test_imported_features_are_looked_up_without_photos(study, tmp_path):
    _, captions = own_photos(tmp_path / "photos", [f"{n}.jpg" for n in range(30)])
    shutil.rmtree(tmp_path / "photos")
    numbers = base64.b64encode(np.random.default_rng(0).random((3, 4), np.float32)).decode()
    lines = [f"{n}\t9\t9\t3\t{numbers}\t{numbers}\n" for n in range(30)]
    (source := tmp_path / "regions.tsv").write_text("".join(lines))
    imported = "features.siglip.kind=bottom_up", f"features.siglip.source={source}"
    study("custom", *TINY_CUSTOM[4:], *imported, captions)
    assert "evaluate@best" in examine().seconds
    source.write_text("".join(lines[:28]))
    with pytest.raises(UserError, match=r"features@siglip: .*not in the bottom-up files"):
        examine()


def test_imported_features_are_opened_before_the_dataset_is_downloaded(study, tmp_path):
    (source := tmp_path / "regions.tsv").write_text("")
    imported = "features.grid.kind=bottom_up", f"features.grid.source={source}"
    archives = f"data.archives=[{{url: '{{}}/regions.tsv', md5: {'a' * 32}}}]"
    with serve(tmp_path) as url:
        study("demo", "data.name=coco", archives.replace("{}", url), *imported, only=["ca_s1"])
        with pytest.raises(UserError, match=r"features@grid: .*regions\.tsv: holds no features"):
            examine()


def test_decoders_are_timed_on_captions_of_the_references_length(study, monkeypatch):
    study("demo", *TINY_DEMO, only=["ca_s1"])
    lengths, ranked = [], Search.ranked

    def spy(search, features):
        beams = ranked(search, features)
        lengths.extend((beams.tokens != 0).sum(dim=2).flatten().tolist())
        return beams

    monkeypatch.setattr(Search, "ranked", spy)
    examine()
    assert len(set(lengths)) == 1 and 8 <= lengths[0] <= 14  # the demo's have 3 to 15 words


@pytest.mark.parametrize(("device", "calls", "waits"), [("cpu", 7, 0), ("cuda", 28, 4)])
def test_a_steps_time_leaves_out_the_warm_up(monkeypatch, device, calls, waits):
    clock, made, waited = SimpleNamespace(now=0.0), [], []
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(timing.torch.accelerator, "synchronize", waited.append)

    def step():
        made.append(None)
        clock.now += 5 if len(made) <= (8 if device == "cuda" else 1) else 0.01

    assert timing.seconds_a_step(step, timing.torch.device(device)) == pytest.approx(0.01)
    assert (len(made), len(waited)) == (calls, waits)
