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
from rlcap.settings.encoders import BoxFeatures
from rlcap.settings.networks import NETWORKS
from rlcap.text.tokenizer import tokenize
from rlcap.text.vocabulary import Vocabulary
from rlcap.training.loop import train
from rlcap.training.tasks import initialise, make_task

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("coco_preset")]

PHOTOS = {"restval": 5000, "val": 1000}
NARROW = {"hidden_size": 96, "word_size": 96, "attention_size": 48, "mlp_sizes": (96, 48)}
QUICKLY = {"lr": 0.006, "lr_decay": 0.6, "decay_every": 1, "dropout": 0.0}  # for a parent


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


def column(curve, key):
    return [row[key] for row in curve]


def test_s1_learns_as_well_as_up_down(trained):
    (*_, s1), (*_, updown) = (trained(name, {}, epochs=3)[1] for name in ("ca_s1", "updown_xe"))
    print(s1, updown)
    assert s1["step"] >= 300
    assert s1["token_loss"] < updown["token_loss"] + 0.05
