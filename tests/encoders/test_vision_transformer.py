"""SigLIP and DINOv2, against the transformers library used as its own manual says."""

from dataclasses import replace

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from rlcap.encoders.load import load_encoder, restore_encoder
from rlcap.errors import UserError
from rlcap.settings.encoders import GridFeatures

CPU = torch.device("cpu")
SMALL = {
    "hidden_size": 16,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def assert_rounds_to(found, expected):
    torch.testing.assert_close(found.float(), expected, rtol=2e-3, atol=1e-3)


@pytest.fixture
def siglip(tmp_path):
    """A small one with random weights and a text encoder, and settings that load it."""
    torch.manual_seed(0)
    vision, text = SMALL | {"image_size": 64, "patch_size": 16}, SMALL | {"vocab_size": 8}
    config = transformers.SiglipConfig(vision_config=vision, text_config=text)
    network = transformers.SiglipModel(config).eval()
    processor = transformers.SiglipImageProcessorPil(size={"height": 64, "width": 64})
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    source = str(tmp_path / "model.safetensors")
    return (
        network,
        processor,
        GridFeatures(model="google/siglip-small", source=source, image_size=64),
    )


@torch.no_grad()
def test_siglip_gives_its_pooling_heads_vector_and_its_pooled_patches(siglip, pictures, capfd):
    network, processor, settings = siglip
    expected = network.vision_model(**processor(pictures(2), return_tensors="pt"))
    capfd.readouterr()
    whole, coarse = (load_encoder(replace(settings, grid=n), CPU)(pictures(2)) for n in (0, 2))
    assert capfd.readouterr() == ("", "")
    assert_rounds_to(whole.pooled, expected.pooler_output)
    assert_rounds_to(whole.regions, expected.last_hidden_state)
    assert_rounds_to(coarse.regions[:, 1], expected.last_hidden_state[:, [2, 3, 6, 7]].mean(dim=1))
    assert coarse.boxes[0, 1].tolist() == [0.5, 0, 1, 0.5]
    pixels = processor(pictures(1), return_tensors="pt", size={"height": 96, "width": 96})
    expected = network.vision_model(**pixels, interpolate_pos_encoding=True).last_hidden_state
    larger = load_encoder(replace(settings, image_size=96), CPU)(pictures(1))
    assert_rounds_to(larger.regions, expected)


@torch.no_grad()
def test_a_pretrained_dinov2_gives_its_class_token_and_its_patches(pictures):
    name = "facebook/dinov2-small"
    encoder = load_encoder(GridFeatures(model=name, image_size=56), CPU)
    processor = transformers.BitImageProcessorPil.from_pretrained(name)
    square = {"size": {"height": 56, "width": 56}, "do_center_crop": False}
    pixels = processor(pictures(2), return_tensors="pt", **square)
    expected = transformers.AutoModel.from_pretrained(name)(**pixels).last_hidden_state
    features = restore_encoder(encoder.identity, CPU)(pictures(2))
    assert_rounds_to(features.pooled, expected[:, 0])
    assert_rounds_to(features.regions, expected[:, 1:])
    assert len(encoder.identity["revision"]) == 40


@pytest.mark.parametrize("fault", ["missing", "reshaped"])
def test_no_weight_is_ever_left_random(siglip, fault):
    settings, name = siglip[2], "vision_model.post_layernorm.bias"
    weights = {key: part for key, part in load_file(settings.source).items() if key != name}
    save_file(weights | ({} if fault == "missing" else {name: torch.zeros(3)}), settings.source)
    with pytest.raises(UserError, match=r"model\.safetensors: does not fit google/siglip-small"):
        load_encoder(settings, CPU)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"model_type": "bert"}', "holds neither a SigLIP nor a DINOv2 model"),
        ("[]", "holds neither a SigLIP nor a DINOv2 model"),
        ('{"model_type": "siglip", "vision_config": {"hidden_size": "x"}}', "does not fit"),
        ('{"model_type": "siglip", "num_attention_heads": 7}', "heads: must divide hidden_size"),
        ('{"model_type": "siglip", "vision_config": 3}', "does not fit"),
        ('{"model_type": "dinov2", "hidden_size": "x"}', "does not fit"),
        (None, "config.json: missing"),
    ],
)
def test_another_kind_of_folder_is_refused(siglip, tmp_path, text, message):
    (tmp_path / "config.json").unlink()
    if text:
        (tmp_path / "config.json").write_text(text)
    with pytest.raises(UserError, match=message):
        load_encoder(siglip[2], CPU)


def test_a_size_that_the_patches_do_not_divide_drops_the_rest(siglip, pictures):
    assert load_encoder(replace(siglip[2], image_size=40), CPU)(pictures(1)).regions.size(1) == 4
