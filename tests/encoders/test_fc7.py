import pytest
import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torchvision.models import VGG16_Weights, WeightsEnum, vgg16
from torchvision.transforms import InterpolationMode

from rlcap.encoders.load import load_encoder, restore_encoder
from rlcap.errors import UserError
from rlcap.files import file_digest
from rlcap.settings.encoders import Fc7Features

CPU = torch.device("cpu")


def test_fc7_is_what_the_classifier_s_last_layer_receives(tmp_path, pictures, monkeypatch):
    torch.manual_seed(0)
    with torch.device("meta"):
        network = vgg16().eval()
    weights = {}
    for name, part in network.state_dict().items():
        scale = (2 / part[0].numel()) ** 0.5 if part.ndim > 1 else 0.1
        if part.ndim == 2:  # rows that overlap in memory keep the file far below half a gigabyte
            weights[name] = (torch.randn(sum(part.shape)) * scale).as_strided(part.shape, (1, 1))
        else:
            weights[name] = torch.randn(part.shape) * scale
    network.load_state_dict(weights, assign=True)
    torch.save(weights, tmp_path / "vgg.pth")

    seen = []
    network.classifier[6].register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    prepare = VGG16_Weights.IMAGENET1K_V1.transforms(
        crop_size=32, interpolation=InterpolationMode.BICUBIC
    )
    prepare.resize_size = [32, 32]
    with torch.no_grad():
        network(torch.stack([prepare(image) for image in pictures(2)]))

    encoder = load_encoder(Fc7Features(source=str(tmp_path / "vgg.pth"), image_size=32), CPU)
    pooled = encoder(pictures(2)).pooled
    assert pooled.shape == (2, 4096)
    assert pooled.min() == 0 < pooled.max()
    torch.testing.assert_close(pooled.float(), seen[0], rtol=1e-3, atol=1e-3)

    # The identities in the first release's stores and models, from a file and from torchvision.
    monkeypatch.setattr(WeightsEnum, "get_state_dict", lambda *_, **__: weights)
    old = {"kind": "fc7", "model": "vgg16", "image_size": 32, "resize": "bicubic"}
    old |= {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    for origin in (
        {"source": str(tmp_path / "vgg.pth"), "source_digest": file_digest(tmp_path / "vgg.pth")},
        {"weights": "https://download.pytorch.org/models/vgg16-397923af.pth"},
    ):
        assert torch.equal(restore_encoder(old | origin, CPU)(pictures(2)).pooled, pooled)


@pytest.mark.slow
def test_the_hub_s_weights_give_timm_s_own_fc7(pictures):
    encoder = load_encoder(Fc7Features(), CPU)
    assert encoder.identity["revision"] == Fc7Features.revision
    pixels = encoder.prepare(pictures(1)[0])[None]
    with torch.device("meta"):
        network = timm.create_model("vgg16").eval()
    path = hf_hub_download(Fc7Features.model, "model.safetensors", revision=Fc7Features.revision)
    network.load_state_dict(load_file(path), assign=True)
    with torch.no_grad():
        expected = network.forward_head(network.forward_features(pixels), pre_logits=True)
        (found,) = restore_encoder(encoder.identity, CPU).forward(pixels)
    assert expected.max() > 1
    torch.testing.assert_close(found["pooled"], expected[0], rtol=1e-4, atol=1e-4)


def test_another_model_s_weights_are_refused(tmp_path):
    torch.save({"conv1.weight": torch.zeros(1)}, tmp_path / "other.pth")
    with pytest.raises(UserError, match=r"other\.pth do not fit vgg16"):
        load_encoder(Fc7Features(source=str(tmp_path / "other.pth")), CPU)
