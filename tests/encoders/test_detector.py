import pytest
import torch
from PIL import Image
from torchvision.models import WeightsEnum, get_model
from torchvision.ops import nms
from torchvision.transforms.functional import to_tensor

from rlcap.encoders.detector import choose_regions
from rlcap.encoders.load import load_encoder, restore_encoder
from rlcap.errors import UserError
from rlcap.settings.encoders import DetectorFeatures

CPU = torch.device("cpu")
SMALL = "fasterrcnn_mobilenet_v3_large_320_fpn"


def test_regions_are_those_of_torchvision_s_own_forward_pass(monkeypatch, pictures):
    torch.manual_seed(0)
    name = "fasterrcnn_resnet50_fpn"
    weights = get_model(name, weights_backbone=None).state_dict()
    weights = {key: part for key, part in weights.items() if "num_batches" not in key}
    for key, part in weights.items():
        if key.endswith("bn3.weight"):  # keeps fifty random layers within half precision
            part *= 0.1
    for key in ("running_var", "weight"):  # a variance so small that epsilon matters
        weights[f"backbone.body.bn1.{key}"].fill_(1e-6 if key == "running_var" else 1e-3)
    monkeypatch.setattr(WeightsEnum, "get_state_dict", lambda *_, **__: weights)

    network = get_model(name, weights="COCO_V1", min_size=64).eval()
    seen = {}
    for layer in (network.rpn, network.roi_heads.box_head, network.roi_heads.box_predictor):
        layer.register_forward_hook(lambda layer, _, output: seen.update({layer: output}))
    with torch.no_grad():
        network([to_tensor(pictures(1)[0])])
    ([boxes], _), vectors, (logits, _) = seen.values()
    scores = logits.softmax(1)[:, 1:]
    best = choose_regions(boxes, scores, 5)
    assert best[0] == scores.amax(1).argmax()

    features = load_encoder(DetectorFeatures(image_size=64, regions=5), CPU)(pictures(1))
    assert features.regions.shape == (1, 5, 1024)
    for found, expected in [
        (features.regions, vectors[best]),
        (features.pooled, vectors[best].mean(0)),
        (features.boxes, boxes[best] / torch.tensor([96, 64, 96, 64])),
    ]:
        torch.testing.assert_close(found[0].float(), expected, rtol=2e-3, atol=1e-3)


def test_overlap_suppresses_a_box_only_within_a_class():
    boxes = torch.tensor([[0, 0, 10, 10], [0, 0, 10, 11], [0, 0, 11, 10], [20, 20, 30, 30.0]])
    scores = torch.tensor([[0.9, 0.0], [0.8, 0.1], [0.5, 0.2], [0.3, 0.0]])
    assert choose_regions(boxes, scores, 4).tolist() == [0, 3, 2]
    assert choose_regions(boxes, scores, 2).tolist() == [0, 3]


@pytest.mark.parametrize("coarse", [False, True], ids=["distinct", "ties"])
@pytest.mark.parametrize(("size", "classes", "count"), [(1000, 90, 36), (60, 3, 100), (200, 1, 9)])
def test_all_classes_at_once_choose_what_nms_does_class_by_class(size, classes, count, coarse):
    torch.manual_seed(0)
    corners, sides = torch.rand(2, size, 2) * 12
    boxes, scores = torch.cat([corners, corners + sides], 1), torch.rand(size, classes)
    if coarse:  # equal scores, empty boxes, and overlaps of just 0.3
        boxes, scores = boxes.round(), scores.round(decimals=2)
    confidence = {}
    for own in scores.T.contiguous():
        for box in nms(boxes, own, 0.3).tolist():
            confidence[box] = max(confidence.get(box, 0), own[box].item())
    expected = sorted(confidence, key=lambda box: (-confidence[box], box))[:count]
    assert choose_regions(boxes, scores, count).tolist() == expected


def test_with_no_proposal_the_whole_photo_is_the_region(tmp_path, pictures):
    weights = get_model(SMALL, weights_backbone=None, num_classes=3).state_dict()
    weights["rpn.head.cls_logits.bias"].fill_(-100)
    torch.save(weights, tmp_path / "a.pth")
    encoder = load_encoder(
        DetectorFeatures(model=SMALL, source=str(tmp_path / "a.pth"), image_size=64), CPU
    )
    features = restore_encoder(encoder.identity, CPU)([*pictures(1), Image.new("RGB", (900, 2))])
    assert features.boxes.tolist() == [[[0, 0, 1, 1]]] * 2


def test_an_unknown_detector_is_refused():
    with pytest.raises(UserError, match="did you mean fasterrcnn_resnet50_fpn"):
        load_encoder(DetectorFeatures(model="fasterrcnn_resnet50"), CPU)
