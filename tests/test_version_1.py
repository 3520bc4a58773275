"""What b046c77 stored, in `fixtures/version_1`: a demo of 19 scenes, with two tiny models."""

import shutil
from pathlib import Path

import pytest

from rlcap import Captioner
from rlcap.data.prepared import Prepared
from rlcap.evaluation.variant import evaluate_variant
from rlcap.files import read_json
from rlcap.ingest.download.scenes import generate_scenes
from rlcap.photos.listing import read_photo_files, read_required
from rlcap.report.results import load_results
from rlcap.settings.data import Scenes
from rlcap.settings.report import Report
from rlcap.settings.variants import Evaluation, Variant
from support import tiny

DECODERS = {
    "ca_s1": {"beam": 3},
    "best": {"method": "consensus", "beam": 10, "temperature": 0.5, "voters": 20},
}
PREPARED, STORE = Path("data/prepared"), Path("data/features/grid.h5")


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "fixtures/version_1", tmp_path / "s"))
    monkeypatch.setenv("RLCAP_DEVICE", "cpu")


def variant(name):
    return Variant(run=f"models/{name}", features="grid", decoder=DECODERS[name])


@pytest.mark.parametrize("name", DECODERS)
def test_its_model_store_and_prepared_data_give_the_same_captions(name):
    assert read_json(Path(f"models/{name}/model.json"))["format"] == 1
    settings = Evaluation("test", ("cider",))
    evaluate_variant(name, variant(name), (0,), settings, PREPARED, STORE, Path("now"))
    then = read_json(Path(f"reports/captions/{name}.json"))
    assert len({entry["caption"] for entry in then}) == 4
    assert read_json(Path(f"now/captions/{name}.json")) == then


def test_its_model_captions_the_photos_themselves_alike():
    generate_scenes(Scenes(12, 3, 4), Path("data/raw"))
    paths = {photo: path for photo, path, _ in read_photo_files(PREPARED, Path("data/raw"))}
    then = read_json(Path("reports/captions/ca_s1.json"))
    found = Captioner("models/ca_s1")([paths[entry["image_id"]] for entry in then])
    assert found == [entry["caption"] for entry in then]


def test_its_corpus_and_its_details_open():
    words = read_json(Path("models/ca_s1/model.json"))["words"]
    assert list(Prepared(PREPARED).corpus("huang").vocabulary.words) == words
    assert len(read_required(PREPARED)) == 3 + 4
    runs, variants = (
        {"ca_s1": tiny.run("cross_entropy", network={"architecture": "cascaded"})},
        {"ca_s1": variant("ca_s1")},
    )
    results, _ = load_results(runs, variants, Report.resamples, Path("reports"))
    then = read_json(Path("reports/captions/ca_s1.json"))
    assert results["ca_s1"].captions == [entry["caption"] for entry in then]
