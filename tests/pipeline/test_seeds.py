import shutil

import pytest

from support.study import TINY_CUSTOM, Study, own_photos

pytestmark = pytest.mark.slow


def test_adding_a_seed_trains_only_that_seed_and_gives_what_a_fresh_run_would(tmp_path):
    data = own_photos(tmp_path / "photos", [f"{n}.png" for n in range(12)])
    study = Study(tmp_path / "s", "custom", *data, *TINY_CUSTOM)
    study.run("rlcap", "add", "tuned", "--recipe", "scst", "--parent", "best", "epochs=1")
    study.build("train@tuned")

    def trained(*command):
        lines = study.run("dvc", *command).stderr.splitlines()
        return [line.partition(", epoch")[0] for line in lines if ", epoch 1:" in line]

    def outputs():
        folders = ("models", "reports/curves", "reports/training", "reports/live")
        files = (path for folder in folders for path in (study.folder / folder).rglob("*.*"))
        return {path: path.read_bytes() for path in files}

    study.run("rlcap", "preset", "custom", "seeds=[0, 1]")
    assert trained("repro", "train@tuned") == ["best, seed 1", "tuned, seed 1"]
    reused = outputs()
    assert study.folder / "reports/live/tuned/plots/metrics/seed_1/reward.tsv" in reused
    shutil.rmtree(study.folder / "models")
    for name in ("best", "tuned"):
        forced = trained("repro", "--force", "--single-item", f"train@{name}")
        assert forced == [f"{name}, seed 0", f"{name}, seed 1"]
    assert outputs() == reused

    # Another rate is another run, whichever seeds it has.
    study.run("rlcap", "preset", "custom", "seeds=[1, 0]", "runs.tuned.lr=0.01")
    assert trained("repro", "train@tuned") == ["tuned, seed 1", "tuned, seed 0"]
