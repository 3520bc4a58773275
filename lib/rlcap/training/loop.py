"""The training loop, for every objective."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from rlcap.data.batches import Batch, Dataset
from rlcap.errors import UserError
from rlcap.runtime import distributed
from rlcap.runtime.provenance import environment
from rlcap.settings.base import Precision, build
from rlcap.settings.runs import Run
from rlcap.training.checkpoint import TrainingState
from rlcap.training.history import History
from rlcap.training.objective import Objective, Progress
from rlcap.training.step import Stepper
from rlcap.training.validation import Validation

LEAST_GAIN = 1e-6  # in the validation score; a smaller one is rounding, and shows in no curve
POINTS_IN_AN_EPOCH, MOST_STEPS_IN_A_POINT = 10, 100  # of the live curves


@dataclass(frozen=True)
class Task:
    networks: nn.ModuleDict  # the ones to train, by role
    objective: Objective
    validation: Validation
    per_reference: bool = True  # the loss averages over references; if not, over photos


def train(
    task: Task,
    dataset: Dataset,
    run: Run,
    checkpoint: Path,
    name: str,
    precision: Precision = "float32",
    show: Callable[[History], None] = lambda _: None,
) -> History:
    """Train, and leave the weights that validated best in `task.networks`.

    Validation comes before the first update and after each epoch. A run that finds `checkpoint`
    goes on from it, and ends exactly as if it had never stopped. `show` gets each new point.
    """
    state = _start(task, run, checkpoint, name)
    history, stepper = state.history, Stepper(task.objective, state, run, precision)
    if (here := environment(dataset.device, precision)) not in history.environments:
        history.environments.append(here)
    per_epoch = math.ceil(len(dataset) / run.batch_size)
    steps = per_epoch * run.epochs
    interval, saved_at = _checkpoint_seconds(), time.monotonic()
    per_point = min(math.ceil(per_epoch / POINTS_IN_AN_EPOCH), MOST_STEPS_IN_A_POINT)
    show(history)

    hidden = None if distributed.is_first() else True
    with tqdm(desc=name, total=steps, initial=history.step, unit="step", disable=hidden) as bar:
        for epoch in range(history.step // per_epoch, run.epochs):
            task.networks.train()
            batches = dataset.shuffled(run.batch_size, run.seed, epoch)
            for batch in own_batches(task, dataset, batches[history.step % per_epoch :], epoch):
                for group in state.optimizer.param_groups:
                    group["lr"] = learning_rate(run, history.step, per_epoch)
                logs = stepper(batch, Progress(history.step, epoch, steps, state.memory))
                if logs is None:
                    raise UserError(
                        f"{name}: the loss or its gradient is not finite at step {history.step + 1}"
                        f"; try a lower lr. The last good checkpoint, if any, is {checkpoint}"
                    )
                history.record(logs)
                bar.set_postfix(epoch=epoch + 1, loss=f"{logs['loss']:.3f}", refresh=False)
                bar.update()
                epoch_ended = history.step % per_epoch == 0
                if epoch_ended or history.step % per_epoch % per_point == 0:
                    history.add_point()
                    if epoch_ended:
                        _validate(task, state, epoch + 1, name)
                    show(history)
                due = epoch_ended or time.monotonic() - saved_at >= interval
                if due and distributed.is_first():
                    state.save(checkpoint)
                    saved_at = time.monotonic()

    task.networks.load_state_dict(state.best.state_dict())
    return history


def learning_rate(run: Run, step: int, per_epoch: int) -> float:
    """It rises in a straight line through the warm-up, and decays between epochs."""
    warm = min(1.0, (step + 1) / (run.warmup * per_epoch)) if run.warmup else 1.0
    return run.lr * warm * run.lr_decay ** (step // per_epoch // run.decay_every)


def own_batches(
    task: Task, dataset: Dataset, indices: Sequence[Tensor], epoch: int = 0
) -> Iterator[Batch]:
    """This process's photos of each batch, weighted by its part of the batch's captions."""

    def captions(index: Tensor) -> int:
        if task.per_reference:
            return sum(len(dataset.training_references(i, epoch)) for i in index.tolist())
        return len(index)

    parts = [distributed.own_slice(index) for index in indices]
    # A process that is left without a photo must still join the step. It does so with no weight.
    filled = [part if len(part) else index[:1] for part, index in zip(parts, indices, strict=True)]
    for batch, part, index in zip(dataset.batches(filled, epoch), parts, indices, strict=True):
        yield replace(batch, share=captions(part) / captions(index))


def _start(task: Task, run: Run, checkpoint: Path, name: str) -> TrainingState:
    state = TrainingState(task.networks, run)
    state.load(checkpoint)
    if len(set(distributed.gather(state.history.step))) > 1:
        raise UserError(
            f"{checkpoint}: not all processes see the same checkpoint; "
            "set RLCAP_SCRATCH to a folder that the machines share"
        )
    if state.history.step > 0:
        _say(f"{name}: resuming at step {state.history.step}")
    else:
        _validate(task, state, 0, name)
    return state


@torch.no_grad()
def _validate(task: Task, state: TrainingState, epoch: int, name: str) -> None:
    history = state.history
    scores, captions = task.validation(state.averaged.eval())
    history.add_validation(epoch, scores, captions)
    if epoch == 0 or history.curve[-1]["score"] > history.curve[history.best]["score"] + LEAST_GAIN:
        history.best = epoch
        state.best.load_state_dict(state.averaged.state_dict())
    shown = ", ".join(f"{key} {value:.3f}" for key, value in list(scores.items())[:3])
    _say(f"{name}, epoch {epoch}: validation {shown}")


def _say(text: str) -> None:
    if distributed.is_first():
        tqdm.write(text, file=sys.stderr)


def _checkpoint_seconds() -> float:
    name = "RLCAP_CHECKPOINT_SECONDS"
    text = os.environ.get(name, "60")
    return build(int, int(text) if text.isdecimal() else text, name)
