from pathlib import Path

import pytest
import torch
from PIL import Image
from torch import nn

from rlcap.encoders.load import load_encoder
from rlcap.models.model import FREQUENCIES, Model, new_network
from rlcap.ngrams.frequencies import Frequencies
from rlcap.settings.decoders import ConsensusDecoder
from rlcap.settings.encoders import GridFeatures
from rlcap.text.vocabulary import EOS, Vocabulary
from support import tiny
from support.study import PARAMS

WORDS = ("kite", "café", "$5", "$x^", "boat", "fog", "=1+1", "sun")
NETWORKS = {
    "lstm": {"policy": "lstm"},
    "updown": {"policy": "updown"},
    "cascaded": {"policy": "cascaded"},
    "ren": {"policy": "lstm", "critic": "value"},
    "hidden": {"policy": "lstm", "critic": "hidden_value"},
    "value": {"critic": "value"},
    "embedding": {"embedding": "embedding"},
    "foreign": {"policy": "lstm"},
    "best": {"policy": "transformer"},
}


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder of untrained models on a real encoder, whose captions differ between photos."""
    folder = tmp_path_factory.mktemp("modèles")
    settings = GridFeatures(**PARAMS["features"]["grid"] | {"image_size": 64})
    encoder = load_encoder(settings, torch.device("cpu"))
    identity, features = encoder.identity, encoder(pictures()).to(torch.device("cpu"))
    Frequencies.of([[[4, 5, 6]], [[4, 5]], [[7]], [[8, 7]]]).save(folder / "best" / FREQUENCIES)
    for seed, (name, roles) in enumerate(NETWORKS.items()):
        torch.manual_seed(seed)
        networks = nn.ModuleDict()
        for role, architecture in roles.items():
            network = tiny.settings(
                architecture, 16, 8, attention_size=8, mlp_sizes=(8,), feature_scale=0.3
            )
            networks[role] = new_network(network, 512, len(WORDS) + 4)
            networks[role].centre_on([features])
        for parameter in networks.parameters():
            parameter.data.normal_(0, 0.7 if parameter.ndim > 1 else 0.01)
        if "policy" in networks:
            networks["policy"].output.bias.data[EOS] = -1
        vocabulary = Vocabulary(WORDS[::-1] if name == "foreign" else WORDS)
        decoder = tiny.decoder("lookahead" if len(roles) > 1 else "beam", 3)
        if name == "best":
            decoder = ConsensusDecoder(beam=20, temperature=3.0)
        Model(folder / name, networks, vocabulary, identity, 5, decoder).save()
    return folder


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Six different photos in the folder `mes photos` of the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RLCAP_DEVICE", "cpu")
    (tmp_path / "mes photos").mkdir()
    paths = [Path(f"mes photos/東京 {number}.png") for number in range(6)]
    for path, picture in zip(paths, pictures(), strict=True):
        picture.save(path)
    return paths


def pictures():
    generator = torch.Generator().manual_seed(0)
    shapes = [(2 + number**2, 3 + number**2, 3) for number in range(6)]
    grids = [torch.randint(256, shape, generator=generator, dtype=torch.uint8) for shape in shapes]
    return [Image.fromarray(g.numpy()).resize((96, 64), Image.Resampling.NEAREST) for g in grids]
