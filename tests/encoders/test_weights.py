from urllib.error import URLError

import pytest
import torch
from torchvision.models import WeightsEnum

from rlcap.encoders.load import load_encoder
from rlcap.encoders.weights import read_weights
from rlcap.errors import UserError
from rlcap.settings.encoders import ENCODERS


def test_a_pickle_that_holds_code_is_refused_unrun(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"weight": Touch()}, tmp_path / "a.pth")
    with pytest.raises(UserError, match=r"a\.pth: not a safetensors or PyTorch file"):
        read_weights(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", [b"", b"<html>404</html>", b"hello", b"PK\x03\x04 cut short"])
def test_other_files_are_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=name):
        read_weights(tmp_path / name)


@pytest.mark.parametrize(
    ("kind", "file"), [("fc7", "vgg16"), ("regions", "fasterrcnn_resnet50_fpn")]
)
def test_a_failed_download_is_an_error(monkeypatch, capsys, kind, file):
    def fail(*_, **__):
        print("Downloading")
        raise URLError("no network")

    monkeypatch.setattr(WeightsEnum, "get_state_dict", fail)
    with pytest.raises(UserError, match=f"cannot download https://.*{file}.*no network.*`source`"):
        load_encoder(ENCODERS.types[kind](model=file), torch.device("cpu"))
    assert not capsys.readouterr().out
