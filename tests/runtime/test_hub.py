"""What users are told of the hub's refusals, through the real client and a stand-in for the hub."""

import time
from types import SimpleNamespace

import pytest
import torch

from rlcap.errors import UserError
from rlcap.runtime.hub import hub_file
from rlcap.sharing.download import find_model
from rlcap.text.siglip import TextTower
from support.hub import as_the_hub

FILES = {"config.json": b"{}", "model.json": b"{}"}
READERS = {
    "encoder": lambda name: hub_file(name, "main", "config.json"),
    "captioner": find_model,
    "transformers": lambda name: TextTower(name, "main", torch.device("cpu")),
}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clock = SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None})
    monkeypatch.setattr("huggingface_hub.utils._http.time", clock)
    with as_the_hub(tmp_path / "home", monkeypatch) as hub:
        hub.add("lab/open", FILES)
        hub.add("lab/gated", FILES, gated=True)
        yield hub


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("name", "limited", "cause"),
    [
        ("lab/gated", 0, "it is gated; ask for access"),
        ("lab/absent", 0, "there is no such model"),
        ("lab/open", 1000, "you are at the hub's rate limit"),
    ],
)
def test_a_refusal_is_given_its_own_cause(hub, reader, name, limited, cause):
    hub.limited = limited
    with pytest.raises(UserError, match=f"{name}.*: {cause}") as caught:
        READERS[reader](name)
    assert "network" not in str(caught.value)


def test_a_missing_file_or_revision_is_named(hub):
    with pytest.raises(UserError, match=r"model\.safetensors of .*: it has no such file$"):
        hub_file("lab/open", "main", "model.safetensors")
    with pytest.raises(UserError, match=r"revision v2 .*: it has no such revision$"):
        hub_file("lab/open", "v2", "config.json")


def test_a_wait_for_the_rate_limit_is_announced(hub, capfd):
    hub.limited = 2  # the first attempt is repeated at once
    assert hub_file("lab/open", "main", "config.json").read_bytes() == b"{}"
    (line,) = (line for line in capfd.readouterr().err.splitlines() if "warning" in line.lower())
    assert line.endswith("rate limit; trying again in 300 seconds")
