import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from rlcap.settings.encoders import ENCODERS


@pytest.fixture(autouse=True)
def private_scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("RLCAP_SCRATCH", str(tmp_path / "scratch"))
    monkeypatch.setenv("RLCAP_DEVICE", "cpu")


@pytest.fixture
def pictures():
    """Makes smooth random photos, wider than they are high."""

    def make(count):
        cells = np.random.default_rng(0).integers(0, 256, (count, 4, 6, 3), dtype=np.uint8)
        return [Image.fromarray(photo).resize((96, 64)) for photo in cells]

    return make


@pytest.fixture
def random_timm(tmp_path):
    """Makes a timm model with random weights, and the settings that load it from a file."""

    def make(name, kind="grid", **settings):
        torch.manual_seed(0)
        network = timm.create_model(name).eval()
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):  # as built, it would do next to nothing
                for part in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                    part.data.uniform_(0.5, 1.0)
        source = tmp_path / f"{name}.safetensors"
        save_file({key: part.clone() for key, part in network.state_dict().items()}, source)
        return network, ENCODERS.types[kind](model=f"timm/{name}", source=str(source), **settings)

    return make
