"""Layers of a pretrained network, whose weights never change."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function

from rlcap.models.products import Weights
from rlcap.runtime.precision import matmul_dtype


class Products:
    """A matrix in the forms that are quickest to multiply by. Copies of a layer share them."""

    def __init__(self) -> None:
        self._forms: dict[tuple[torch.dtype, bool], Weights] = {}
        self._source: Tensor | None = None

    def of(self, matrix: Tensor, dtype: torch.dtype, transposed: bool = False) -> Weights:
        if self._source is None or self._source.data_ptr() != matrix.data_ptr():  # it was moved
            self._forms, self._source = {}, matrix
        if (key := (dtype, transposed)) not in self._forms:
            self._forms[key] = Weights(matrix.T if transposed else matrix, dtype)
        return self._forms[key]

    def __deepcopy__(self, memo: dict[int, Any]) -> "Products":
        return self


class FrozenLinear(nn.Linear):
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        super().__init__(weight.size(1), len(weight), bias=False, device="meta")
        self.weight = nn.Parameter(weight, requires_grad=False)
        if bias is not None:
            self.bias = nn.Parameter(bias, requires_grad=False)
        self.products = Products()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, self.in_features)
        bias = None if self.bias is None else self.bias.detach()
        outputs = self.products.of(self.weight, matmul_dtype()).times(rows, bias)
        return self.recall(rows, outputs).view(*inputs.shape[:-1], -1)

    def recall(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """`outputs`, made of `inputs` without a graph, now with one."""
        if not (torch.is_grad_enabled() and inputs.requires_grad):
            return outputs
        return _Through.apply(
            inputs, [outputs], self.products.of(self.weight, matmul_dtype(), True)
        )


class _Through(Function):
    """Only the input wants a gradient, so it need not be kept."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, outputs: list[Tensor], transposed: Weights) -> Tensor:
        ctx.transposed = transposed
        return outputs[0].detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return ctx.transposed.times(gradients[0].contiguous()), None, None


def freeze(network: nn.Module) -> nn.Module:
    """Give it our linear layers, which on AMD's processors are twice as quick as PyTorch's."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear:
                setattr(parent, name, FrozenLinear(layer.weight, layer.bias))
    return network.requires_grad_(False)
