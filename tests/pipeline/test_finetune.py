"""The finetune preset from end to end, on Chinese captions in a Parquet file."""

import io
import json

import pytest
from PIL import Image

from support import smolvlm
from support.forms import as_parquet
from support.study import TINY_CUSTOM, Study

pytestmark = pytest.mark.slow

COLOURS = {"red": "红色", "green": "绿色", "blue": "蓝色"}


@pytest.fixture
def dataset(tmp_path):
    """The overrides that name it."""
    rows = []
    for number in range(36):
        colour, file = list(COLOURS)[number % 3], io.BytesIO()
        Image.new("RGB", (40 + number, 30), colour).save(file, "PNG")
        split = "train" if number < 24 else "val" if number < 30 else "test"
        caption = f"天上有一只{COLOURS[colour]}的风筝。"
        rows.append({"image": {"bytes": file.getvalue()}, "text": caption, "split": split})
    (tmp_path / "kites.parquet").write_bytes(as_parquet(rows))
    Image.new("RGB", (50, 50), "blue").save(tmp_path / "new.png")
    return (f"data.captions={tmp_path / 'kites.parquet'}",)


def test_a_model_of_words_writes_chinese_as_it_is_written(tmp_path, dataset):
    learning = ("runs.best.epochs=12", "runs.best.batch_size=4", "runs.best.lr=0.01")
    study = Study(tmp_path / "study", "custom", *dataset, *TINY_CUSTOM, *learning)
    study.build()
    assert study.json("models/best/model.json")["tokenizer"] == "jieba"
    assert "Jieba" in (study.folder / "reports/tables/summary.md").read_text(encoding="utf-8")
    done = study.run("rlcap", "caption", "../new.png", "--model", "models/best", "--beam", "3")
    assert done.stdout.split("\t")[1].strip() == "天上有一只蓝色的风筝"
    done = study.run("rlcap", "score", "reports/captions/best.json", "../kites.parquet", "--json")
    assert json.loads(done.stdout).items() <= study.json("reports/metrics/best.json").items()


def test_fine_tuning_gives_three_rows_and_an_adapter(tmp_path, dataset):
    texts = [f" 天上有一只{colour}的风筝。" for colour in COLOURS.values()]
    weights = smolvlm.write(tmp_path / "base", texts * 3, width=64) / "model.safetensors"
    tower = (f"features.tower.source={weights}", "features.tower.image_size=32")
    quick = ("runs.pretrained.lr=0.01", "runs.pretrained.epochs=12", "runs.pretrained.lr_decay=1")
    study = Study(tmp_path / "study", "finetune", *dataset, *tower, *quick)
    study.build()
    scores = {
        name: study.json(f"reports/metrics/{name}.json")["cider"]
        for name in ("zero_shot", "pretrained", "pretrained_rl")
    }
    assert scores["zero_shot"] < 1 and min(scores["pretrained"], scores["pretrained_rl"]) > 9
    page = (study.folder / "reports/index.html").read_text(encoding="utf-8")
    assert all(name in page for name in scores)
    done = study.run("rlcap", "caption", "../new.png", "--model", "models/pretrained_rl")
    assert done.stdout.startswith("../new.png\t天上有一只蓝色的风筝")
    assert not (study.folder / "models/pretrained_rl/weights.safetensors").exists()
    study.run("rlcap", "doctor")
