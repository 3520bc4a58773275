"""Where the user's own splits leak, all who read a score are told."""

import numpy as np
import pytest
from PIL import Image

from support.study import TINY_CUSTOM, Study

pytestmark = pytest.mark.slow


def test_the_tables_the_page_and_the_card_say_so(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    rows, draw = ["image,split,caption"], np.random.default_rng(0)
    for number, split in enumerate(["train"] * 8 + ["val", "test"] * 3):
        cells = Image.fromarray(draw.integers(0, 256, (6, 8, 3), np.uint8))
        cells.resize((160, 120), Image.Resampling.BICUBIC).save(photos / f"{number}.png")
        rows.append(f"{number}.png,{split},a kite {number % 2}")
    Image.open(photos / "0.png").save(photos / "again.jpg")
    (tmp_path / "captions.csv").write_text("\n".join([*rows, "again.jpg,test,a kite"]))
    data = f"data.root={photos}", f"data.captions={tmp_path / 'captions.csv'}"
    study = Study(tmp_path / "s", "custom", *data, *TINY_CUSTOM)
    study.build()
    tables = (f"reports/tables/{name}" for name in ("results.md", "summary.md", "results.tex"))
    for path in (*tables, "reports/index.html", "models/best/README.md"):
        assert "holds a copy of 1 test photo." in (study.folder / path).read_text(), path
