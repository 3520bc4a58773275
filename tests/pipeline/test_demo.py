"""The demo's cascaded agents, at the preset's own size: they really look at the scenes."""

import pytest
import torch

from rlcap.data.prepared import Prepared
from rlcap.data.store import FeatureStore
from rlcap.decoding.search import Search
from rlcap.models.model import load_model
from support.scenes import named_pairs
from support.study import Study

pytestmark = pytest.mark.slow


def test_ca_s3_names_the_objects_in_held_out_scenes(tmp_path):
    study, cpu = Study(tmp_path, "demo"), torch.device("cpu")
    study.build("evaluate@ca_s3")
    examples = Prepared(tmp_path / "data/prepared").examples(["test"])
    truth = [named_pairs(example.captions[0]) for example in examples]

    def recall_and_precision(captions):
        named = [named_pairs(caption) for caption in captions]
        right = sum(len(said & true) for said, true in zip(named, truth, strict=True))
        return right / sum(map(len, truth)), right / sum(map(len, named))

    results = {e["image_id"]: e["caption"] for e in study.json("reports/captions/ca_s3.json")}
    assert min(recall_and_precision(results[example.id] for example in examples)) >= 0.9

    model, store = (
        load_model(tmp_path / "models/ca_s3", cpu),
        FeatureStore(tmp_path / "data/features/grid.h5"),
    )
    order = torch.randperm(len(examples), generator=torch.Generator().manual_seed(0))
    shuffled = store.read([store.ids.index(examples[i].id) for i in order], regions=True).to(cpu)
    tokens = Search(model.decoder, model.max_length, model.get("policy"))(shuffled)
    assert max(recall_and_precision(map(model.vocabulary.decode, tokens.tolist()))) < 0.2
