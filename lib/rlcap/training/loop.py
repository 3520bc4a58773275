"""The training loop, for every objective."""

import math
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from rlcap.config import Run
from rlcap.data.batches import Batch, Dataset
from rlcap.errors import UserError
from rlcap.schema import build
from rlcap.training.checkpoint import History, TrainingState
from rlcap.training.objective import Objective, Progress
from rlcap.training.validation import Validation


@dataclass(frozen=True)
class Task:
    networks: nn.ModuleDict  # the ones to train, by role
    objective: Objective
    validation: Validation


def train(task: Task, dataset: Dataset, run: Run, checkpoint: Path, name: str) -> History:
    """Train, and leave the weights that validated best in `task.networks`.

    Validation comes before the first update and after each epoch. A run that finds `checkpoint`
    goes on from it, and ends exactly as if it had never stopped.
    """
    state = TrainingState(task.networks, run)
    if checkpoint.exists():
        state.load(checkpoint)
        print(f"{name}: resuming at step {state.history.step}", file=sys.stderr)
    else:
        _validate(task, state, 0, name)
    history = state.history
    per_epoch = math.ceil(len(dataset) / run.batch_size)
    total = per_epoch * run.epochs
    interval, saved_at = _checkpoint_seconds(), time.monotonic()

    with tqdm(desc=name, total=total, initial=history.step, unit="step", disable=None) as bar:
        for epoch in range(history.step // per_epoch, run.epochs):
            for group in state.optimizer.param_groups:
                group["lr"] = run.lr * run.lr_decay ** (epoch // run.decay_every)
            task.networks.train()
            batches = dataset.shuffled(run.batch_size, run.seed, epoch)
            for index in batches[history.step % per_epoch :]:
                progress = Progress(history.step, epoch, total, state.memory)
                loss = _update(task, state, run, dataset.batch(index), progress)
                if not math.isfinite(loss):
                    raise UserError(
                        f"{name}: the loss or its gradient is not finite at step {history.step + 1}"
                        f"; try a lower lr. The last good checkpoint, if any, is {checkpoint}"
                    )
                history.step += 1
                bar.set_postfix(epoch=epoch + 1, loss=f"{loss:.3f}", refresh=False)
                bar.update()
                epoch_ended = history.step % per_epoch == 0
                if epoch_ended:
                    _validate(task, state, epoch + 1, name)
                if epoch_ended or time.monotonic() - saved_at >= interval:
                    state.save(checkpoint)
                    saved_at = time.monotonic()

    task.networks.load_state_dict(state.best.state_dict())
    return history


def _update(task: Task, state: TrainingState, run: Run, batch: Batch, progress: Progress) -> float:
    """One step. Returns the loss, or NaN with the weights untouched."""
    _seed_step(run.seed, progress.step, batch.photo.device)
    state.optimizer.zero_grad()
    loss = task.objective(batch, progress)
    loss.value.backward()
    parameters = list(task.networks.parameters())
    norm = nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
    if not (loss.value + norm).isfinite():
        return math.nan
    if run.clip_value > 0:
        nn.utils.clip_grad_value_(parameters, run.clip_value)
    state.optimizer.step()
    if run.average > 0:
        # A short memory at first, so that the average soon forgets where it started.
        decay = min(run.average, (progress.step + 1) / (progress.step + 10))
        for mean, parameter in zip(state.averaged.parameters(), parameters, strict=True):
            mean.detach().lerp_(parameter.detach(), 1 - decay)
    for key, value in {"loss": loss.value, **loss.logs, "gradient_norm": norm}.items():
        total, count = state.history.totals.get(key, (0.0, 0))
        state.history.totals[key] = [total + value.item(), count + 1]
    return loss.value.item()


@torch.no_grad()
def _validate(task: Task, state: TrainingState, epoch: int, name: str) -> None:
    history = state.history
    scores = task.validation(dict(state.averaged.eval().items()))
    row = {"epoch": epoch, "step": history.step, "score": next(iter(scores.values()))}
    row |= {f"val_{key}": value for key, value in scores.items()}
    row |= {key: total / count for key, (total, count) in history.totals.items()}
    history.curve.append(row)
    history.totals = {}
    if epoch == 0 or row["score"] > history.curve[history.best]["score"]:
        history.best = epoch
        state.best.load_state_dict(state.averaged.state_dict())
    shown = ", ".join(f"{key} {value:.3f}" for key, value in list(scores.items())[:3])
    tqdm.write(f"{name}, epoch {epoch}: validation {shown}", file=sys.stderr)


def _seed_step(seed: int, step: int, device: torch.device) -> None:
    """Seed only the generator in use: `torch.manual_seed` visits every backend, which is slow."""
    value = int(np.random.SeedSequence(seed, spawn_key=(step,)).generate_state(1)[0])
    if device.type == "cpu":
        torch.default_generator.manual_seed(value)
    else:
        torch.manual_seed(value)


def _checkpoint_seconds() -> float:
    name = "RLCAP_CHECKPOINT_SECONDS"
    text = os.environ.get(name, "60")
    return build(int, int(text) if text.isdecimal() else text, name)
