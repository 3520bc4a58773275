"""One run from end to end: load what it builds on, train or resume, and write what came out."""

import csv
import io
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import torch

from rlcap import distributed
from rlcap.config import NONE, Run
from rlcap.data.batches import Dataset
from rlcap.data.prepared import CAPTIONS, Prepared, corpus_file
from rlcap.data.store import FeatureStore
from rlcap.device import choose_device
from rlcap.errors import UserError, warn
from rlcap.files import file_digest, scratch_folder, value_digest, write_json, write_text
from rlcap.models.model import DESCRIPTION, WEIGHTS, Model, load_model, new_network
from rlcap.training.checkpoint import History
from rlcap.training.loop import train
from rlcap.training.tasks import initialise, make_task

NEW_ROLE = {"ranking": "embedding", "value": "critic"}  # any other new network is a policy


def train_run(
    run: Run, prepared: Path, features: Path, folder: Path, curve: Path, summary: Path
) -> None:
    device = choose_device()
    job = partial(_train, run, device, prepared, features, folder, curve, summary)
    if run.objective == "ranking":  # its negatives are the rest of the batch, which must stay whole
        distributed.in_first(job)
    else:
        with distributed.process_group(device, distributed.FOR_A_STEP):
            job()


def _train(
    run: Run,
    device: torch.device,
    prepared: Path,
    features: Path,
    folder: Path,
    curve: Path,
    summary: Path,
) -> None:
    data, store = Prepared(prepared), FeatureStore(features)
    corpus = data.corpus(run.corpus)
    vocabulary, length = corpus.vocabulary, corpus.max_length

    slots = {"policy": run.parent, "critic": run.critic, "embedding": run.embedding}
    sources = {role: Path(source) for role, source in slots.items() if source != NONE}
    networks: dict[str, Any] = {}
    for role, source in sources.items():
        model = load_model(source, device)
        model.check_fits(vocabulary, store.encoder, features)
        networks[role] = model.get(role)
    torch.manual_seed(run.seed)
    new = None
    if run.network is not None:
        new = new_network(run.network, store.dim, len(vocabulary)).to(device)
        networks[NEW_ROLE.get(run.objective, "policy")] = new

    regions = any(network.needs_regions for network in networks.values())
    train_set, val_set = (
        Dataset(data.examples(splits), store, vocabulary, length, regions, device)
        for splits in (corpus.splits, ["val"])
    )
    if len(train_set) == 0 or len(val_set) == 0:
        raise UserError(f"{features}: holds no photo of the training or the validation split")
    if new is not None:
        initialise(new, train_set)

    inputs = [prepared / CAPTIONS, corpus_file(prepared, run.corpus)]
    inputs += [source / part for source in sources.values() for part in (DESCRIPTION, WEIGHTS)]
    key = _inputs_digest(run, store, inputs)
    checkpoint = scratch_folder("training") / f"{folder.name}-{key}.safetensors"
    task = make_task(run, networks, train_set, val_set)
    history = train(task, train_set, run, checkpoint, folder.name)
    if not distributed.is_first():
        return

    Model(folder, task.networks, vocabulary, store.encoder, length, run.validation).save()
    _write_curve(curve, history)
    _write_summary(summary, history)
    if history.best == 0:
        warn(
            f"{folder.name} did not help: no epoch validated better than the weights it began with"
        )
    checkpoint.unlink(missing_ok=True)


def _inputs_digest(run: Run, store: FeatureStore, inputs: list[Path]) -> str:
    """A checkpoint is resumed only with the settings, data, parents and code that made it."""
    modules = sorted(name for name in sys.modules if name.startswith("rlcap."))
    files = inputs + [Path(str(sys.modules[name].__file__)) for name in modules]
    return value_digest([asdict(run), store.fingerprint, [file_digest(path) for path in files]])


def _write_curve(path: Path, history: History) -> None:
    """A row for each epoch: its validation, and the means of what its steps logged."""
    text = io.StringIO()
    columns = list(dict.fromkeys(key for row in history.curve for key in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: round(value, 6) for key, value in row.items()} for row in history.curve)
    write_text(path, text.getvalue())


def _write_summary(path: Path, history: History) -> None:
    best = history.curve[history.best]
    scores = {key: value for key, value in best.items() if key.startswith("val_")}
    kept = {"best_epoch": best["epoch"], "best_step": best["step"], "helped": history.best > 0}
    write_json(path, kept | scores)
