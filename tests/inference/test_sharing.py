"""`rlcap push` and hub ids, through the real huggingface_hub and a stand-in for the hub."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants

import rlcap
from rlcap.cli import main
from rlcap.encoders.load import load_encoder
from rlcap.files import read_json, write_json
from rlcap.models.model import Model, new_network
from rlcap.settings.decoders import BeamDecoder
from rlcap.settings.encoders import TowerFeatures
from rlcap.settings.networks import PretrainedNetwork
from rlcap.sharing.download import find_model
from rlcap.text.vocabulary import Vocabulary
from support import smolvlm
from support.hub import as_the_hub

COMMIT = "c" * 40


@pytest.fixture
def hub(models, photos, tmp_path, monkeypatch):
    """With a new HF_HOME, whose cache has only the models' encoder."""
    home = tmp_path / "hf home"
    encoder = "models--" + read_json(models / "best/model.json")["encoder"]["model"]
    (home / "hub").mkdir(parents=True)
    name = encoder.replace("/", "--")
    (home / "hub" / name).symlink_to(Path(constants.HF_HUB_CACHE, name))

    with as_the_hub(home, monkeypatch) as hub:
        yield hub


@pytest.fixture
def mine(models, photos):
    folder = shutil.copytree(models / "best", Path("models/best"))
    (folder / "README.md").write_text("# Edited by its author\n")
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def push(*arguments):
    main(["push", *map(str, arguments)])


def edited(folder, **changes):
    values = read_json(folder / "model.json")
    return values | {key: values[key] | change for key, change in changes.items()}


def base(model, revision):
    return {"policy": {"architecture": "pretrained", "model": model, "revision": revision}}


@pytest.mark.slow
def test_a_push_is_private_holds_only_the_model_and_captions_as_its_folder(hub, mine, photos):
    own = contents(mine)
    (mine / "my notes.json").write_text("{}")
    shutil.copytree(mine, Path("copy")).rename(mine / "seed_1")
    command = [sys.executable, "-m", "rlcap", "push", mine, "lab/kites"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "model.json holds the vocabulary" in done.stderr and "(private)" in done.stdout
    assert hub.repositories["lab/kites"].private
    assert hub.repositories["lab/kites"].files == own | {".gitattributes": b""}
    assert rlcap.Captioner("lab/kites")(photos) == rlcap.Captioner(mine)(photos)


@pytest.mark.slow
def test_an_adapter_replaces_a_model_and_loads_with_its_base_from_the_hub(hub, mine, photos):
    hub.add("org/tiny", contents(smolvlm.write(Path("base"), [" A kite.", " A boat in fog."])))
    tower = TowerFeatures(model="org/tiny", image_size=smolvlm.SIDE)
    identity = load_encoder(tower, torch.device("cpu")).identity
    settings = PretrainedNetwork("pretrained", model="org/tiny", revision=identity["revision"])
    networks = torch.nn.ModuleDict({"policy": new_network(settings, smolvlm.WIDTH, 0)})
    Model(
        adapter := Path("adapter"), networks, Vocabulary(("a",)), identity, 4, BeamDecoder()
    ).save()
    push(mine, "lab/kites")
    push(adapter, "lab/kites")
    assert hub.repositories["lab/kites"].files == contents(adapter) | {".gitattributes": b""}
    assert rlcap.Captioner("lab/kites").best(photos, 2) == rlcap.Captioner(adapter).best(photos, 2)


def test_a_public_repository_takes_a_model_only_with_the_flag(hub, mine, capsys):
    hub.add("lab/open", {})
    with pytest.raises(SystemExit, match="lab/open is public; give --public"):
        push(mine, "lab/open")
    assert len(hub.repositories["lab/open"].commits) == 1 and not hub.large
    hub.add("lab/closed", {}, private=True)
    for name, is_private in {"lab/open": False, "lab/new": False, "lab/closed": True}.items():
        push(mine, name, "--public")
        found = hub.repositories[name]
        assert found.private == is_private and "weights.safetensors" in found.files
        assert ("stays private" in capsys.readouterr().err) == is_private


def test_a_later_push_leaves_nothing_of_the_earlier_model_which_its_revision_still_gives(
    hub, mine, models
):
    hub.add("lab/kites", {"LICENSE": b"MIT"}, private=True)
    push(mine, "lab/kites")
    first = hub.repositories["lab/kites"].head
    push(models / "updown", "lab/kites")
    kept = {".gitattributes": b"", "LICENSE": b"MIT"}
    assert hub.repositories["lab/kites"].files == contents(models / "updown") | kept
    assert contents(find_model("lab/kites")) == contents(models / "updown")
    earlier = contents(find_model(f"lab/kites@{first}"))
    assert earlier | {"README.md": (mine / "README.md").read_bytes()} == contents(mine)


def test_a_push_replaces_no_adapter_of_another_library(hub, mine):
    hub.add("lab/lora", {"adapter_config.json": b"{}"}, private=True)
    with pytest.raises(SystemExit, match="a model that is not rlcap's"):
        push(mine, "lab/lora")
    assert len(hub.repositories["lab/lora"].commits) == 1


@pytest.mark.parametrize(
    ("changes", "name", "message"),
    [
        ({"encoder": {"source": "vgg.safetensors"}}, "lab/kites", "its encoder is a local file"),
        ({"networks": base("my/smolvlm", None)}, "lab/kites", "its base model is a local folder"),
        ({"decoder": {"beam": 7}}, "lab/kites", "damaged or edited"),
        ({}, "kites", "as OWNER/NAME"),
    ],
)
def test_what_cannot_be_shared_is_refused_before_any_request(hub, mine, changes, name, message):
    write_json(mine / "model.json", edited(mine, **changes))
    with pytest.raises(SystemExit, match=message):
        push(mine, name)
    assert not hub.requests


def test_a_missing_or_wrong_token_gets_one_line(hub, mine, monkeypatch):
    push(mine, "lab/kites")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    with pytest.raises(SystemExit, match=r"^error: cannot push to lab/other: your token.*login`$"):
        push(mine, "lab/other")
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(SystemExit, match="not logged in"):
        push(mine, "lab/kites")
    with pytest.raises(rlcap.UserError, match="no such model, or it is private"):
        rlcap.Captioner("lab/kites")


def test_every_flag_takes_an_id_and_only_the_models_files_are_fetched(hub, models, photos, capsys):
    others = {"code.py": b"", "weights.bin": b"", "other.json": b"{}", "seed_1/model.json": b"{}"}
    for name in ("lstm", "value", "embedding"):
        hub.add(f"lab/{name}", contents(models / name) | others)
    for role, name in {"critic": "value", "embedding": "embedding"}.items():
        expected = rlcap.Captioner(models / "lstm", **{role: models / name})(photos)
        assert rlcap.Captioner("lab/lstm", **{role: f"lab/{name}@main"})(photos) == expected
        main(["caption", "mes photos", "--json", "--model", "lab/lstm", f"--{role}", f"lab/{name}"])
        assert [each["caption"] for each in json.loads(capsys.readouterr().out)] == expected
    fetched = {path.split("/", 5)[5] for _, path in hub.requests if "/resolve/" in path}
    assert fetched == {"model.json", "weights.safetensors"}


def test_a_model_that_was_fetched_once_needs_no_network(hub, models, monkeypatch):
    hub.add("lab/lstm", contents(models / "lstm"))
    folder = find_model("lab/lstm")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert find_model("lab/lstm") == folder
    with pytest.raises(rlcap.UserError, match=r"^lab/new: not a local folder, and cannot be .*$"):
        find_model("lab/new")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("models/bset", "does not exist; did you mean models/best?"),
        ("modles/best", "did you mean models/best?"),
        ("runs/first", "for a model on the hub, write runs/first@main"),
        ("./lab/kites", "does not exist"),
        (Path("lab/kites"), "does not exist"),
        ("kites", "does not exist"),
    ],
)
def test_a_mistyped_path_never_reaches_the_hub(hub, mine, name, message):
    Path("runs").mkdir()
    hub.add(str(Path(name)), contents(mine))
    with pytest.raises(rlcap.UserError) as caught:
        rlcap.Captioner(name)
    assert str(caught.value).endswith(message) and not hub.requests


def test_a_local_folder_wins_and_models_is_local_even_outside_a_study(hub, models):
    for name in ("lab/kites", "lab/boats", "models/best"):
        hub.add(name, contents(models / "lstm"))
    local = shutil.copytree(models / "updown", Path("lab/kites"))
    assert find_model("lab/kites") == local
    with pytest.raises(SystemExit, match="models/best: not a model's folder"):
        main(["caption", "mes photos", "--model", "models/best"])
    assert not hub.requests
    assert contents(find_model("lab/boats@main")) == contents(models / "lstm")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"encoder": {"source": "own/weights.safetensors"}}, "encoder is a local file"),
        ({"encoder": {"model": "./own/smolvlm"}}, "encoder is a local file"),
        ({"encoder": {"revision": "../own"}}, "encoder is a local file"),
        ({"networks": base("own/smolvlm", None)}, "base model is a local folder"),
        ({"networks": base("own/smolvlm", "none")}, "base model is a local folder"),
        ({"networks": base("./own/smolvlm", COMMIT)}, "base model is a local folder"),
    ],
)
def test_a_model_from_the_hub_may_name_no_local_file(hub, mine, changes, message):
    Path("own/smolvlm").mkdir(parents=True)
    description = json.dumps(edited(mine, **changes)).encode()
    hub.add("org/kites", contents(mine) | {"model.json": description})
    with pytest.raises(rlcap.UserError, match=f"^org/kites: .*{message}"):
        rlcap.Captioner("org/kites")
    assert not any(path.endswith(".safetensors") for _, path in hub.requests)


@pytest.mark.parametrize(
    ("name", "message"),
    [("org/bert", "not a model of rlcap's"), ("org/bert@v2", "it has no such revision")],
)
def test_what_the_hub_lacks_is_named(hub, name, message):
    hub.add("org/bert", {"config.json": b"{}"})
    with pytest.raises(rlcap.UserError, match=f"^{name}: .*{message}"):
        rlcap.Captioner(name)
