import itertools
import pickle
import re
import subprocess
import sys

import pytest
import torch
from PIL import Image

import rlcap
from rlcap.decoding.search import Search
from rlcap.encoders.load import restore_encoder
from rlcap.models.model import load_model
from rlcap.ngrams.frequencies import Frequencies
from rlcap.settings.decoders import BeamDecoder, ConsensusDecoder, NucleusDecoder
from rlcap.text.vocabulary import EOS
from support.study import PROJECT

CPU = torch.device("cpu")


def test_paths_and_images_one_or_many_give_the_same_captions(models, photos):
    captioner = rlcap.Captioner(str(models / "updown"))
    expected = [captioner(path) for path in photos]
    assert len(set(expected)) > 2
    assert captioner(map(str, photos * 7)) == expected * 7
    assert captioner([Image.open(path).convert("RGBA") for path in photos]) == expected
    assert captioner([]) == []


@pytest.mark.parametrize(("method", "encoded"), [("beam", 1), ("consensus", 1), ("nucleus", 8)])
def test_one_photo_is_encoded_alone_unless_its_bits_seed_the_samples(
    models, photos, method, encoded
):
    captioner, sizes = rlcap.Captioner(models / "best", method=method), set()

    def note(module, inputs):
        if isinstance(module, torch.nn.Conv2d):
            sizes.add(len(inputs[0]))

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        alone = [captioner(photo) for photo in photos]
    assert sizes == {encoded}
    assert alone == captioner(photos)


def test_what_is_no_photo_is_a_user_error(models, photos):
    captioner = rlcap.Captioner(models / "updown")
    with pytest.raises(rlcap.UserError, match=r"^absent\.jpg: No such file") as caught:
        captioner([photos[0], "absent.jpg"])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    photos[5].write_bytes(photos[5].read_bytes()[:-500])
    with Image.open(photos[5]) as cut, pytest.raises(rlcap.UserError, match=r"\.png: damaged"):
        captioner(cut)
    with pytest.raises(rlcap.UserError, match="not of type int"):
        captioner(7)


def test_a_photo_with_an_exif_rotation_gets_the_upright_ones_captions(models, photos):
    captioner, exif = rlcap.Captioner(models / "updown"), Image.Exif()
    turned = Image.open(photos[3]).rotate(90, expand=True)
    exif[0x0112] = 6
    turned.save("phone.png", exif=exif)
    with Image.open("phone.png") as opened:
        found = captioner.best([photos[3], "phone.png", opened, turned], 1)
        assert opened.size == turned.size
    scores = [each[0].score for each in found]
    assert scores[1:3] == pytest.approx([scores[0]] * 2) and scores[3] != pytest.approx(scores[0])


@torch.no_grad()
def test_the_best_captions_are_the_likeliest_of_all_and_scored_by_their_probability(models, photos):
    model = load_model(models / "lstm", CPU)
    policy, features = (
        model.get("policy"),
        restore_encoder(model.encoder, CPU)([Image.open(photos[0])]),
    )
    context, ranked = policy.encode(features.to(CPU)), []
    for length in range(model.max_length):
        tokens = torch.tensor([[*w, EOS] for w in itertools.product(range(4, 12), repeat=length)])
        hidden = policy.teach(context, tokens.new_zeros(len(tokens)), tokens, None).hidden
        log_probs = policy.log_probs(hidden).gather(1, tokens.view(-1, 1)).view_as(tokens).sum(1)
        ranked += zip(
            log_probs.tolist(), map(model.vocabulary.decode, tokens.tolist()), strict=True
        )
    scores, texts = zip(*sorted(ranked, reverse=True)[:4], strict=True)
    found = rlcap.Captioner(models / "lstm", beam=1000).best(photos[0], 4)
    assert tuple(caption.text for caption in found) == texts
    assert [caption.score for caption in found] == pytest.approx(scores, abs=1e-4)
    assert len(set(rlcap.Captioner(models / "lstm", beam=2).best(photos[0], 7))) == 7


@pytest.mark.parametrize(
    ("names", "helpers", "kinds"),
    [
        (["cascaded"], {}, ["gate"]),
        (["updown"], {}, ["attention"]),
        (["hidden"], {}, ["lookahead"]),
        (["lstm", "cascaded"], {"critic": "value"}, ["attention", "lookahead"]),
    ],
)
def test_explain_draws_what_the_model_has_for_that_photo(models, photos, names, helpers, kinds):
    helpers = {role: models / name for role, name in helpers.items()}
    captioner = rlcap.Captioner(*(models / name for name in names), **helpers)
    first, second = map(captioner.explain, photos[:2])
    assert list(first) == kinds
    assert all(first[kind].tobytes() != second[kind].tobytes() for kind in kinds)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["value"], {}, "holds no policy network"),
        (["lstm", "foreign"], {}, "foreign: trained with another vocabulary"),
        (["lstm"], {"method": "lookahead"}, "has no critic, which lookahead needs"),
        (["lstm"], {"method": "constant"}, "give a constant"),
        (["lstm"], {"method": "beem"}, "did you mean beam"),
        (["lstm"], {"policy_weight": 0.5}, "policy_weight has no effect on the beam decoder"),
        (["lstm"], {"critic": "value", "embedding": "embedding"}, "embedding has no effect"),
        (["lstm"], {"critic": "embedding"}, "holds no critic network"),
        (["lstm"], {"critic": "hidden"}, "hidden state of its own policy alone"),
        (["hidden", "lstm"], {}, "hidden state of its own policy alone"),
        (["lstm"], {"top_p": 0.5}, "top_p has no effect on the beam decoder"),
        (["best"], {"length_penalty": 1}, "length_penalty has no effect on the consensus"),
        (["best"], {"temperature": 0}, "temperature: must be at least 0.01"),
        (["lstm"], {"method": "consensus"}, "frequencies.safetensors: missing or damaged"),
        (["best"], {"beam": 1}, "consensus needs at least 2 samples"),
        (["lstm"], {"beam": 0}, "beam: must be at least 1"),
        (["lstm"], {"device": "abacus"}, "cannot use the device abacus"),
    ],
)
def test_parts_that_do_not_fit_are_refused(models, names, options, message):
    folders = {role: models / options[role] for role in ("critic", "embedding") if role in options}
    with pytest.raises(rlcap.UserError, match=message):
        rlcap.Captioner(*(models / name for name in names), **options | folders)


@pytest.mark.parametrize(
    ("name", "options", "meant"),
    [
        ("best", {}, ConsensusDecoder(beam=20, temperature=3.0)),
        ("best", {"method": "beam", "length_penalty": 1}, BeamDecoder(beam=3, length_penalty=1)),
        (
            "best",
            {"method": "nucleus", "seed": 4},
            NucleusDecoder(beam=1, temperature=3, seed=4),
        ),
        ("lstm", {"method": "nucleus", "top_p": 0.9}, NucleusDecoder(beam=1, top_p=0.9)),
    ],
)
def test_another_method_keeps_only_the_settings_that_mean_the_same(
    models, photos, name, options, meant
):
    model = load_model(models / name, CPU)
    features = restore_encoder(model.encoder, CPU)([Image.open(path) for path in photos]).to(CPU)
    frequencies = Frequencies.load(models / "best/frequencies.safetensors")
    tokens = Search(meant, 5, model.get("policy"), frequencies=frequencies)(features)
    expected = list(map(model.vocabulary.decode, tokens.tolist()))
    assert rlcap.Captioner(models / name, **options)(photos) == expected


def test_the_callers_random_numbers_are_left_alone(models, photos):
    before = torch.get_rng_state()
    rlcap.Captioner(models / "ren")(photos)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_model_saved_from_a_gpu_captions_on_a_cpu(models, photos, tmp_path):
    model = load_model(models / "cascaded", torch.device("cuda"))
    type(model)(**vars(model) | {"folder": tmp_path / "moved"}).save()
    assert rlcap.Captioner(tmp_path / "moved")(photos) == rlcap.Captioner(model.folder)(photos)


@pytest.mark.slow
def test_help_imports_no_torch_and_captioning_no_training(models, photos):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "rlcap", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return set(re.findall(r"\| +([\w.]+)\n", done.stderr))

    assert imported("--help") & {"argparse", "torch", "numpy"} == {"argparse"}
    found = imported("caption", photos[0], "--model", models / "ren")
    slow = {"dvc", "rlcap.training", "pycocoevalcap", "matplotlib", "timm", "torch._dynamo"}
    assert "torch" in found and not found & slow


def test_the_examples_of_the_manual_run_and_cover_the_whole_api(models, photos, tmp_path):
    page = (PROJECT / "docs/python.md").read_text(encoding="utf-8")
    (tmp_path / "models").symlink_to(models)
    for name, path in zip(("dog.jpg", "cat.jpg"), photos, strict=False):
        (tmp_path / name).write_bytes(path.read_bytes())
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(block, names)
    assert names["scores"]["cider"] > 0 and names["advantage"].shape == (2,)
    assert all(f"`{name}" in page and getattr(rlcap, name) for name in rlcap.__all__)


def test_captions_are_decoded_in_float32_whatever_is_set_around(models, photos, monkeypatch):
    expected = rlcap.Captioner(models / "updown").best(photos, 3)
    monkeypatch.setenv("RLCAP_PRECISION", "bfloat16")
    with torch.autocast("cpu", torch.bfloat16):
        assert rlcap.Captioner(models / "updown").best(photos, 3) == expected
        assert torch.is_autocast_enabled("cpu")


def test_cudnn_may_not_round_to_tf32_while_captioning(models, photos):
    captioner, seen, cudnn = rlcap.Captioner(models / "ren"), set(), torch.backends.cudnn

    def note(*_):
        seen.update((cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision))

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        captioner(photos)
    assert seen == {"ieee"} and cudnn.allow_tf32
