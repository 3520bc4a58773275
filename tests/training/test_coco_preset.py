"""The `coco` preset's own settings train on COCO's real captions, with narrower networks.

A run keeps its best epoch, which hides one that does harm. So these tests read every epoch.
"""

import copy
from dataclasses import replace

import pytest
import torch

from coco_runs import COCO
from rlcap.data.batches import Dataset
from rlcap.data.prepared import Example
from rlcap.data.store import FeatureStore
from rlcap.encoders.extract import extract_features
from rlcap.ingest.captions import read_captions
from rlcap.models.model import new_network
from rlcap.photos.images import PhotoFile
from rlcap.settings.decoders import BeamDecoder
from rlcap.settings.encoders import BoxFeatures
from rlcap.settings.networks import NETWORKS
from rlcap.text.tokenizer import tokenize
from rlcap.text.vocabulary import Vocabulary
from rlcap.training.loop import train
from rlcap.training.self_critical import SelfCritical
from rlcap.training.tasks import initialise, make_task

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("coco_preset")]

PHOTOS = {"restval": 5000, "val": 1000}
NARROW = {"hidden_size": 96, "word_size": 96, "attention_size": 48, "mlp_sizes": (96, 48)}
# How a parent is trained.
QUICKLY = {"lr": 0.006, "lr_decay": 0.6, "decay_every": 1, "dropout": 0.0, "average": 0.98}


@pytest.fixture(scope="module")
def splits(real_data, tmp_path_factory):
    source, path = real_data / "coco-boxes", tmp_path_factory.mktemp("bed") / "boxes.h5"
    examples = {split: [] for split in PHOTOS}
    for photo in read_captions(source / "dataset_coco.json.gz").photos:
        if photo.split in PHOTOS and len(examples[photo.split]) < PHOTOS[photo.split]:
            tokens = tuple(tuple(tokenize(caption, "ptb")) for caption in photo.captions)
            examples[photo.split].append(Example(photo.id, photo.captions, tokens))
    photos = [PhotoFile(str(e.id), path, "") for part in examples.values() for e in part]
    extract_features(BoxFeatures(source=str(source / "annotations"), regions=10), photos, path)
    words = Vocabulary.build([t for example in examples["restval"] for t in example.tokens], 20)
    store, cpu = FeatureStore(path), torch.device("cpu")
    return [Dataset(part, store, words, 20, True, cpu) for part in examples.values()]


@pytest.fixture(scope="module")
def trained(splits, tmp_path_factory):
    def run(name, sources, **changes):
        """The networks that it keeps, and its curve. `sources` stay as they are."""
        run, networks = replace(COCO[name], **changes), copy.deepcopy(sources)
        torch.manual_seed(0)
        if new := run.new_network:
            narrow = NETWORKS.choose(NETWORKS.own(vars(new) | NARROW))
            networks[new.role] = new_network(narrow, splits[0].store.dim, len(splits[0].vocabulary))
            initialise(networks[new.role], splits[0])
        task, checkpoint = make_task(run, networks, *splits), tmp_path_factory.mktemp("run") / name
        curve = train(task, splits[0], run, checkpoint, name).curve
        return {role: network.eval() for role, network in networks.items()}, curve

    return run


def falls_by(curve):
    """How far the worst epoch's validation CIDEr lies below the start."""
    assert curve[0]["score"] > 0.5 and curve[-1]["step"] >= 200
    return curve[0]["score"] - min(row["score"] for row in curve)


def test_s1_learns_as_well_as_up_down(trained):
    """S1 trails by 0.07 while its gate still skips looks at random. At λe = 1 it trails by 0.25."""
    (*_, s1), (*_, updown) = (trained(name, {}, epochs=3)[1] for name in ("ca_s1", "updown_xe"))
    assert s1["step"] >= 300 and updown["token_loss"] < 4
    assert s1["token_loss"] < updown["token_loss"] + 0.15


def test_a1s_turn_does_no_harm(trained, monkeypatch):
    """The higher rate lets 200 steps stray about as far as the preset's thousands do."""
    parent, _ = trained("ca_s1", {}, epochs=3, **QUICKLY)
    parent["policy"].gate_output.weight.data *= 30  # nearly certain, as after S2
    monkeypatch.setattr(SelfCritical, "_turn", lambda *_: ("a1",))
    _, curve = trained("ca_s3", parent, epochs=2, lr=20 * COCO["ca_s3"].lr)
    assert 0 < curve[-1]["a1_nonzero_advantages"] < 0.1
    assert falls_by(curve) < 0.01


def test_actor_critic_neither_lengthens_the_captions_nor_spoils_them(trained):
    """The whole curriculum in 300 steps, at a higher rate for so few."""
    embedding, _ = trained("embedding", {}, epochs=1, **QUICKLY)
    policy, _ = trained("sl", {}, epochs=3, validation=BeamDecoder(beam=3), **QUICKLY)
    networks, _ = trained("value", embedding | policy, epochs=1, **QUICKLY)
    decoder, lr = replace(COCO["ren_full"].validation, beam=3), 20 * COCO["ren_full"].lr
    _, curve = trained("ren_full", networks, epochs=3, lr=lr, validation=decoder)
    assert curve[-1]["level"] > 8
    assert max(row["val_words"] for row in curve) < curve[0]["val_words"] + 0.6
    assert falls_by(curve) < 0.01
