import pytest
import torch
from torchvision.models import VGG16_Weights, vgg16
from torchvision.transforms import InterpolationMode

from rlcap.encoders.load import load_encoder
from rlcap.errors import UserError
from rlcap.settings.encoders import Fc7Features

CPU = torch.device("cpu")


def test_fc7_is_what_the_classifier_s_last_layer_receives(tmp_path, pictures):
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


def test_another_model_s_weights_are_refused(tmp_path):
    torch.save({"conv1.weight": torch.zeros(1)}, tmp_path / "other.pth")
    with pytest.raises(UserError, match=r"other\.pth do not fit vgg16"):
        load_encoder(Fc7Features(source=str(tmp_path / "other.pth")), CPU)
