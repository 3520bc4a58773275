"""The published Flickr8k results, scored again from their captions."""

import json
import shutil

import pytest

from rlcap.cli import main
from support.study import PROJECT

RESULTS = PROJECT / "docs/results/flickr8k"
NAMES = sorted({path.stem for path in RESULTS.glob("*/*.json") if path.parent.name != "training"})


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_rlcap_score_gives_the_published_metrics(real_data, capsys, name):
    published = json.loads((RESULTS / f"metrics/{name}.json").read_text(encoding="utf-8"))
    # METEOR takes long to start, so one variant stands for all.
    meteor = ",meteor" if name == "best" and shutil.which("java") else ""
    files = RESULTS / f"captions/{name}.json", real_data / "flickr8k/Flickr8k.token.txt"
    main(["score", *map(str, files), "--metrics", f"bleu,rouge_l,cider{meteor}", "--json"])
    scores = json.loads(capsys.readouterr().out)
    assert len(scores) >= 6 and scores == pytest.approx({key: published[key] for key in scores})
