"""One update of the weights, in one process or in several that share the batch."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from rlcap.data.batches import Batch
from rlcap.runtime import distributed
from rlcap.runtime.device import is_host
from rlcap.runtime.precision import computing_in
from rlcap.settings.base import Precision
from rlcap.settings.runs import Run
from rlcap.training.checkpoint import TrainingState
from rlcap.training.objective import Objective, Progress


class _Forward(nn.Module):
    """An objective as the forward pass of a module, which is what DDP wraps."""

    def __init__(self, networks: nn.ModuleDict, objective: Objective) -> None:
        super().__init__()
        self.networks = networks
        self.objective = objective

    def forward(self, batch: Batch, progress: Progress) -> dict[str, Tensor]:
        loss = self.objective(batch, progress)
        return {"loss": loss.value} | {key: log.detach() for key, log in loss.logs.items()}


class Stepper:
    def __init__(
        self, objective: Objective, state: TrainingState, run: Run, precision: Precision = "float32"
    ) -> None:
        self.state = state
        self.run = run
        self.precision = precision
        self.parameters = list(state.networks.parameters())
        self.forward: nn.Module = _Forward(state.networks, objective)
        if distributed.size() > 1:
            # In S3 one agent rests, and must get no gradient, or Adam would move it.
            self.forward = DistributedDataParallel(self.forward, find_unused_parameters=True)

    def __call__(self, batch: Batch, progress: Progress) -> dict[str, float] | None:
        """The step's loss and logs; or None, with the weights untouched, if it was not finite."""
        device = batch.photo.device
        _seed_step(self.run.seed, progress.step, device)
        logs = self.differentiate(batch, progress)
        if not math.isfinite(logs["loss"] + logs["gradient_norm"]):
            return None
        if self.run.clip_value > 0:
            nn.utils.clip_grad_value_(
                self.parameters, self.run.clip_value, foreach=not is_host(device)
            )
        self.state.optimizer.step()
        if self.run.average > 0:
            # A short memory at first, so that the average soon forgets where it started.
            decay = min(self.run.average, (progress.step + 1) / (progress.step + 10))
            for mean, now in zip(self.state.averaged.parameters(), self.parameters, strict=True):
                mean.detach().lerp_(now.detach(), 1 - decay)
        return logs

    def differentiate(self, batch: Batch, progress: Progress) -> dict[str, float]:
        """Leave the whole batch's gradient in the parameters of every process."""
        self.state.optimizer.zero_grad()
        with computing_in(self.precision):
            logs = self.forward(batch, progress)
            # DDP takes the plain mean of the processes' gradients.
            (logs["loss"] * (batch.share * distributed.size())).backward()
        values = torch.stack([log.detach().to(logs["loss"]) for log in logs.values()])
        gradients = [p.grad.flatten() for p in self.parameters if p.grad is not None]
        norm = torch.stack([gradient @ gradient for gradient in gradients]).sum().sqrt()
        # One transfer brings all of it to the host.
        numbers = torch.cat(
            [distributed.sum_over_processes(values * batch.share), norm[None]]
        ).tolist()
        return dict(zip([*logs, "gradient_norm"], numbers, strict=True))


def _seed_step(seed: int, step: int, device: torch.device) -> None:
    """Seed only the generator in use: `torch.manual_seed` visits every backend, which is slow."""
    sequence = np.random.SeedSequence(seed, spawn_key=(step,))
    value = int(sequence.generate_state(distributed.rank() + 1)[-1])
    if device.type == "cpu":
        torch.default_generator.manual_seed(value)
    else:
        torch.manual_seed(value)
