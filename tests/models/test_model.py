import json
from pathlib import Path

import pytest
import torch
from torch import nn

from rlcap.config import Decoder
from rlcap.data.vocabulary import Vocabulary
from rlcap.errors import UserError
from rlcap.models.model import Model, load_model
from support import tiny

CPU = torch.device("cpu")


@pytest.fixture
def model(tmp_path):
    networks = nn.ModuleDict({"policy": tiny.network("cascaded"), "critic": tiny.network("value")})
    made = Model(
        tmp_path / "modèle 1",
        networks.float(),
        Vocabulary(("123", "café")),
        {"kind": "grid", "grid": 4},
        7,
        Decoder("lookahead", 2, 0.3, 5),
    )
    made.save()
    return made


def test_a_folder_holds_the_whole_model(model):
    loaded = load_model(model.folder, CPU)
    torch.testing.assert_close(
        loaded.networks.state_dict(), model.networks.state_dict(), rtol=0, atol=0
    )
    for name in ("vocabulary", "encoder", "max_length", "decoder"):
        assert getattr(loaded, name) == getattr(model, name)
    assert not loaded.networks.training


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "model.json: format version 2"),
        ({"words": ["a"]}, "weights.safetensors: damaged, or not this model's: size mismatch"),
        ({"max_length": 0}, "model.json: max_length: must be at least 1"),
        ({"networks": {"policy": {"architecture": "transformer", "heads": 3}}}, "must divide"),
        ({"encoder": None}, "model.json: encoder"),
    ],
)
def test_a_wrong_description_is_refused(model, change, message):
    path = model.folder / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UserError, match=message):
        load_model(model.folder, CPU)


def test_cut_off_weights_and_other_folders_are_refused(model):
    path = model.folder / "weights.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match=r"weights\.safetensors: damaged"):
        load_model(model.folder, CPU)
    with pytest.raises(UserError, match="not a model's folder"):
        load_model(model.folder.parent, CPU)


def test_weights_that_are_no_numbers_are_refused(model):
    model.get("critic").project.bias.data[0] = torch.nan
    model.save()
    with pytest.raises(UserError, match=r"weights\.safetensors: damaged: some weights are NaN"):
        load_model(model.folder, CPU)


def test_a_model_that_does_not_fit_is_refused_by_name(model):
    store = Path("grid.h5")
    model.check_fits(model.vocabulary, model.encoder, store)
    with pytest.raises(UserError, match="modèle 1: trained with another vocabulary"):
        model.check_fits(Vocabulary(("café", "123")), model.encoder, store)
    with pytest.raises(UserError, match=r"other features than grid\.h5 \(they differ in grid\)"):
        model.check_fits(model.vocabulary, model.encoder | {"grid": 7}, store)
    with pytest.raises(UserError, match="holds no embedding network"):
        model.get("embedding")
