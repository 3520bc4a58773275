"""AdamW, by PyTorch's fused kernel. Its state is there from the start and never moves, as a
recorded step needs, and it is spared the seconds that `torch.optim`'s classes take to import."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

BETAS, EPSILON = (0.9, 0.999), 1e-8


class Adam:
    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        lr: float,
        weight_decay: float,
        rates: Iterable[float] = (),
    ) -> None:
        """`rates` has each parameter's own, as a multiple of `lr`."""
        self.parameters = list(parameters)
        self.rates = list(rates) or [1.0] * len(self.parameters)
        self.lr = lr  # of the next step
        self.weight_decay = weight_decay
        self.moments = [
            {
                "step": torch.zeros((), dtype=torch.float32, device=parameter.device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
            for parameter in self.parameters
        ]

    @torch.no_grad()
    def step(self, lr: float | Tensor) -> None:
        """A parameter without a gradient rests, with its moments."""
        groups: dict[float, list[tuple[Tensor, ...]]] = {}
        for weight, rate, moments in zip(self.parameters, self.rates, self.moments, strict=True):
            if weight.grad is not None:
                groups.setdefault(rate, []).append((weight, weight.grad, *moments.values()))
        for rate, rows in groups.items():
            self._step(rows, lr if rate == 1 else rate * lr)

    def _step(self, rows: list[tuple[Tensor, ...]], lr: float | Tensor) -> None:
        weights, gradients, steps, first, second = map(list, zip(*rows, strict=True))
        adamw(
            *(weights, gradients, first, second, [], steps),
            fused=True,
            capturable=isinstance(lr, Tensor),
            amsgrad=False,
            beta1=BETAS[0],
            beta2=BETAS[1],
            lr=lr,
            weight_decay=self.weight_decay,
            eps=EPSILON,
            maximize=False,
        )
