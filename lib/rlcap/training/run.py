"""One run from end to end: load what it builds on, train or resume, and write what came out."""

import csv
import io
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from rlcap import distributed
from rlcap.config import HIDDEN_CRITICS, NONE, Choices, Decoder, Network, Precision, Run
from rlcap.data.batches import Dataset
from rlcap.data.prepared import CAPTIONS, Prepared, corpus_file
from rlcap.data.store import FeatureStore
from rlcap.decoding.tuning import KnownScores, choose_decoder
from rlcap.device import gpu_has_bfloat16, stage_device
from rlcap.errors import UserError, warn
from rlcap.files import file_digest, value_digest, write_json, write_text
from rlcap.models.model import (
    FREQUENCIES,
    TUNING,
    Model,
    load_model,
    new_network,
    seed_folder,
    stored_files,
)
from rlcap.precision import computing_in
from rlcap.scratch import code_digest, scratch_folder
from rlcap.training.checkpoint import History
from rlcap.training.loop import train
from rlcap.training.tasks import initialise, make_task
from rlcap.training.validation import caption_quality, training_frequencies

CODE = code_digest(__name__)
NEW_ROLE = {"ranking": "embedding", "value": "critic"}  # any other new network is a policy


@computing_in("float32")  # all but the steps
def train_run(
    run: Run,
    seeds: Sequence[int],
    precision: Precision,
    prepared: Path,
    features: Path,
    folder: Path,
    curve: Path,
    summary: Path,
) -> None:
    """Train once for each seed. The curve and the summary are the first seed's."""
    device = stage_device()
    if precision == "bfloat16" and device.type == "cuda" and not gpu_has_bfloat16():
        raise UserError("params.yaml: precision: this GPU has no bfloat16; set it to float32")

    def job() -> None:
        done = {
            seed: _train(run, seeds, seed, precision, device, prepared, features, folder)
            for seed in seeds
        }
        if not distributed.is_first():
            return
        summaries = {}
        for seed, (history, _) in done.items():
            beside = seed_folder(folder, seeds, seed) / "curve.csv"
            _write_curve(curve if seed == seeds[0] else beside, history)
            summaries[seed] = _summary(history)
        write_json(summary, summaries[seeds[0]] | ({"seeds": summaries} if len(seeds) > 1 else {}))
        # Only now: until the stage has ended, a finished seed lives on in its checkpoint.
        for _, checkpoint in done.values():
            checkpoint.unlink(missing_ok=True)
            checkpoint.with_suffix(".json").unlink(missing_ok=True)

    if run.objective == "ranking":  # its negatives are the rest of the batch, which must stay whole
        distributed.in_first(job)
    else:
        with distributed.process_group(device, distributed.FOR_A_STEP):
            job()


def _train(
    run: Run,
    seeds: Sequence[int],
    seed: int,
    precision: Precision,
    device: torch.device,
    prepared: Path,
    features: Path,
    folder: Path,
) -> tuple[History, Path]:
    """Save one seed's model. Returns its history and its checkpoint."""
    run = replace(run, seed=run.seed + seed)
    data, store = Prepared(prepared), FeatureStore(features)
    corpus = data.corpus(run.corpus)
    vocabulary, length = corpus.vocabulary, corpus.max_length

    slots = {"policy": run.parent, "critic": run.critic, "embedding": run.embedding}
    sources = {r: seed_folder(Path(path), seeds, seed) for r, path in slots.items() if path != NONE}
    networks: dict[str, Any] = {}
    for role, source in sources.items():
        model = load_model(source, device)
        model.check_fits(vocabulary, store.encoder, features)
        networks[role] = model.get(role)
    torch.manual_seed(run.seed)
    new = None
    if run.network is not None:
        new = new_network(fitted(run.network, networks), store.dim, len(vocabulary)).to(device)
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
    inputs += [path for source in sources.values() for path in stored_files(source)]
    # Not the machine: a run may resume on another, and its record then names both.
    made_of = [asdict(run), precision, store.fingerprint, CODE]
    key = value_digest([*made_of, *map(file_digest, inputs)])
    checkpoint = scratch_folder("training") / f"{folder.name}-{key}.safetensors"
    name = folder.name if len(seeds) == 1 else f"{folder.name}, seed {seed}"
    task = make_task(run, networks, train_set, val_set)
    history = train(task, train_set, run, checkpoint, name, precision)

    own, decoder = seed_folder(folder, seeds, seed), run.validation
    if run.decoder is not None:
        progress = checkpoint.with_suffix(".json")
        decoder = _tune(run.decoder, task.networks, train_set, val_set, progress, own)
    if distributed.is_first():
        if "policy" in task.networks:
            training_frequencies(train_set).save(own / FREQUENCIES)
        encoder, splits, probe = store.encoder, corpus.splits, store.probe
        Model(own, task.networks, vocabulary, encoder, length, decoder, splits, probe).save()
        if history.best == 0:
            warn(f"{name} did not help: no epoch validated better than the weights it began with")
    return history, checkpoint


def _tune(
    choices: Choices,
    networks: nn.ModuleDict,
    train_set: Dataset,
    val: Dataset,
    progress: Path,
    folder: Path,
) -> Decoder:
    """Choose as a variant does, so that the model's folder alone captions as its variant did."""
    known = KnownScores(progress, val)

    def validate(decoder: Decoder) -> float:
        if decoder not in known.scores:
            scores = caption_quality(val, decoder, train_set)(dict(networks.eval().items()))
            known.scores[decoder] = scores["cider"]
            known.save(progress)
        return known.scores[decoder]

    best, _ = choose_decoder(choices, validate)
    known.save(folder / TUNING)
    return best


def fitted(settings: Network, networks: dict[str, Any]) -> Network:
    """A critic that reads the policy's state takes its sizes from the policy."""
    if settings.architecture not in HIDDEN_CRITICS:
        return settings
    policy = networks["policy"].settings
    return replace(settings, hidden_size=policy.hidden_size, word_size=policy.word_size)


def _write_curve(path: Path, history: History) -> None:
    """A row for each epoch: its validation, and the means of what its steps logged."""
    text = io.StringIO()
    columns = list(dict.fromkeys(key for row in history.curve for key in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: round(value, 6) for key, value in row.items()} for row in history.curve)
    write_text(path, text.getvalue())


def _summary(history: History) -> dict[str, Any]:
    best = history.curve[history.best]
    scores = {key: value for key, value in best.items() if key.startswith("val_")}
    kept = {"best_epoch": best["epoch"], "best_step": best["step"], "helped": history.best > 0}
    first, *others = history.environments
    return kept | scores | {"environment": first} | ({"resumed_in": others} if others else {})
