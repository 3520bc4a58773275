import json
from dataclasses import replace

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import save_file
from torchvision import transforms

from rlcap.encoders.load import load_encoder, restore_encoder
from rlcap.encoders.resnet import RESNETS, ResNet
from rlcap.errors import UserError
from rlcap.settings.encoders import GridFeatures, PooledFeatures

CPU = torch.device("cpu")
RESNET = "test_resnet.r160_in1k"


def pixels(network, images, size):
    steps = [
        transforms.Resize((size, size), transforms.InterpolationMode.BICUBIC),
        transforms.ToTensor(),
        transforms.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"]),
    ]
    return torch.stack([transforms.Compose(steps)(image) for image in images])


def assert_rounds_to(found, expected):
    assert found.dtype == torch.float16
    torch.testing.assert_close(found.float(), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "size", "cells"),
    [
        (RESNET, 64, lambda output: output.flatten(2).mT),
        ("test_efficientnet.r160_in1k", 64, lambda output: output.flatten(2).mT),
        ("test_vit.r160_in1k", 160, lambda output: output[:, 1:]),
        ("test_mambaout", 64, lambda output: output.flatten(1, 2)),
    ],
)
def test_the_grid_is_the_plain_model_s_last_layer(random_timm, pictures, name, size, cells):
    network, settings = random_timm(name, image_size=size)
    images = pictures(2)
    expected = cells(network.forward_features(pixels(network, images, size)))
    features = load_encoder(settings, CPU)(images)
    assert_rounds_to(features.regions, expected)
    assert_rounds_to(features.pooled, expected.mean(1))
    assert features.mask is None


def test_a_pretrained_resnet_gives_timm_s_own_vector(pictures):
    encoder = load_encoder(PooledFeatures(model="timm/resnet18.a1_in1k", image_size=64), CPU)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    features = encoder(pictures(2))
    assert_rounds_to(features.pooled, network(pixels(network, pictures(2), 64)))
    assert features.regions is None
    assert len(encoder.identity["revision"]) == 40


@pytest.mark.parametrize("name", RESNETS)
def test_a_classic_resnet_has_the_layers_of_timm_s(name):
    def layers(network):
        kinds = torch.nn.Conv2d | torch.nn.BatchNorm2d
        return {key: repr(each) for key, each in network.named_modules() if isinstance(each, kinds)}

    with torch.device("meta"):
        assert layers(ResNet(name)) == layers(timm.create_model(name))


@pytest.mark.parametrize("name", [RESNET, "resnet18.a1_in1k", "resnet50.a1_in1k"])
def test_a_cached_commit_needs_no_hub_and_gives_the_bits_of_timm_s_model(
    random_timm, pictures, tmp_path, monkeypatch, name
):
    network, local = random_timm(name, image_size=32)
    commit = "a" * 40
    snapshot = tmp_path / "hub" / "models--someone--net" / "snapshots" / commit
    snapshot.mkdir(parents=True)
    timm.models.save_for_hf(network, snapshot, safe_serialization=True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *_, **__: pytest.fail("asked the hub")
    )
    encoder = load_encoder(GridFeatures(model="someone/net", revision=commit, image_size=32), CPU)
    assert torch.equal(encoder(pictures(1)).regions, load_encoder(local, CPU)(pictures(1)).regions)


def test_a_coarser_grid_averages_cells_and_keeps_the_mean(random_timm, pictures):
    network, settings = random_timm(RESNET, image_size=96, grid=2)
    grid = network.forward_features(pixels(network, pictures(1), 96))[0]  # (dim, 3, 3)
    features = load_encoder(settings, CPU)(pictures(1))
    assert_rounds_to(features.regions[0, 1], grid[:, :2, 1:].mean((1, 2)))
    assert_rounds_to(features.pooled[0], grid.mean((1, 2)))
    top, bottom = [[0, 0, 0.5, 0.5], [0.5, 0, 1, 0.5]], [[0, 0.5, 0.5, 1], [0.5, 0.5, 1, 1]]
    assert features.boxes[0].tolist() == top + bottom


def test_a_transformer_takes_another_size(random_timm, pictures):
    _, settings = random_timm("test_vit.r160_in1k", image_size=48)
    assert load_encoder(settings, CPU)(pictures(1)).regions.shape[1] == (48 // 16) ** 2


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("pit_ti_224", {"grid": 4}, "one token, not a grid; use kind pooled"),
        ("pit_ti_distilled_224", {}, "not one grid"),  # two tokens
        ("coat_lite_tiny", {}, "not one grid"),  # a class token that it does not declare
        ("crossvit_tiny_240", {"image_size": 240}, "not one grid"),  # a list of tensors
        ("efficientvim_m1", {"kind": "pooled"}, "not one grid"),
        (RESNET, {"image_size": 32, "grid": 4}, "one cell at image_size 32"),
        ("inception_v3", {"image_size": 32}, "fails at image_size 32"),
    ],
)
def test_a_last_layer_that_is_no_grid_is_refused(random_timm, name, settings, message):
    if not timm.is_model(name):
        pytest.skip(f"this timm has no {name}")
    _, settings = random_timm(name, **settings)
    with pytest.raises(UserError, match=f"^timm/{name}: .*{message}"):
        load_encoder(settings, CPU)


def test_a_lone_token_is_still_a_vector_and_its_trained_models_still_open(random_timm, pictures):
    network, settings = random_timm("pit_ti_224", "pooled")
    expected = network.forward_features(pixels(network, pictures(1), 224))
    encoder = load_encoder(settings, CPU)
    assert_rounds_to(encoder(pictures(1)).pooled, expected[:, 0])
    restored = restore_encoder(encoder.identity | {"kind": "grid", "grid": 4}, CPU)
    assert_rounds_to(restored(pictures(1)).regions, expected.expand(1, 16, -1))


def test_a_restored_encoder_gives_the_same_bits_for_a_photo_alone(random_timm, pictures):
    _, settings = random_timm(RESNET, image_size=96, grid=2)
    encoder = load_encoder(settings, CPU)
    restored = restore_encoder(json.loads(json.dumps(encoder.identity)), CPU)
    images = pictures(11)
    alone = torch.cat([restored([image]).regions for image in images])
    assert torch.equal(alone, encoder(images).regions)


def test_the_identity_holds_only_what_changes_features(random_timm):
    _, settings = random_timm(RESNET, "pooled")
    identity = load_encoder(settings, CPU).identity
    assert identity == load_encoder(replace(settings, max_skipped=1, grid=3), CPU).identity
    assert identity != load_encoder(replace(settings, image_size=64), CPU).identity


def test_restoring_refuses_what_has_changed(random_timm):
    network, settings = random_timm(RESNET)
    identity = load_encoder(settings, CPU).identity
    with pytest.raises(UserError, match="image_size: expected a whole number"):
        restore_encoder(identity | {"image_size": "large"}, CPU)
    with pytest.raises(UserError, match="its mean is"):
        restore_encoder(identity | {"mean": [0, 0, 0]}, CPU)
    network.bn1.bias.data += 1
    save_file(network.state_dict(), settings.source)
    with pytest.raises(UserError, match=r"safetensors: not the encoder .* source_digest"):
        restore_encoder(identity, CPU)


def test_no_weight_is_ever_left_random(random_timm):
    network, settings = random_timm(RESNET)
    save_file({k: v for k, v in network.state_dict().items() if k != "bn1.bias"}, settings.source)
    with pytest.raises(UserError, match=r"do not fit .*bn1\.bias"):
        load_encoder(settings, CPU)


def test_features_too_large_for_half_precision_are_refused(random_timm, pictures):
    network, settings = random_timm(RESNET, image_size=32)
    network.bn1.bias.data += 1e9
    save_file(network.state_dict(), settings.source)
    with pytest.raises(UserError, match="half precision"):
        load_encoder(settings, CPU)(pictures(1))


def test_wrong_names_are_refused(random_timm):
    _, settings = random_timm(RESNET)
    for change, message in [
        ({"model": "timm/resnet19"}, "timm has no model"),
        ({"source": "gone.pth"}, r"gone\.pth: no such weights file"),
        ({"source": "none", "model": ""}, "check the network and the encoder's `model`"),
    ]:
        with pytest.raises(UserError, match=message):
            load_encoder(replace(settings, **change), CPU)
