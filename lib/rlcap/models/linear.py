"""Layers whose weight gradient is taken once for all time steps.

Autograd would build a gradient as large as the weights at every step, and add them up. With a few
dozen rows a step, that traffic costs more than the arithmetic. Here each step only notes its input
and its output's gradient, and one product over all the notes follows.

So a graph that is differentiated twice must be asked for the same parameters both times.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn import functional

from rlcap.models.products import Weights, join_rows, weight_gradient

Notes = list[tuple[Tensor, Tensor]]  # for each use of a layer: its input, and the output's gradient


class Deferred(nn.Module):
    """A layer that is `bind`-ed anew for each call, or once for all calls within `stepping`."""

    bound: Callable[[Tensor], Tensor] | None = None

    def bind(self) -> Callable[[Tensor], Tensor]:
        raise NotImplementedError

    def forward(self, inputs: Tensor) -> Tensor:
        return (self.bound or self.bind())(inputs)


@contextmanager
def stepping(*networks: nn.Module | None) -> Iterator[None]:
    """Wrap a loop over time steps, during which the weights do not change."""
    modules = [module for network in networks if network for module in network.modules()]
    layers = [m for m in modules if isinstance(m, Deferred) and m.bound is None]
    for layer in layers:
        layer.bound = layer.bind()
    try:
        yield
    finally:
        for layer in layers:
            layer.bound = None


class Linear(Deferred, nn.Linear):
    def bind(self) -> Callable[[Tensor], Tensor]:
        return bind_linear(self.weight, self.bias)


def bind_linear(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    notes: Notes = []
    ticket = _Collect.apply(notes, _linear_gradients, weight, bias)
    forward, offset = Weights(weight), None if bias is None else bias.detach()
    backward = Weights(forward.matrix.T)

    def linear(inputs: Tensor) -> Tensor:
        rows = inputs if inputs.ndim == 2 else inputs.reshape(-1, weight.size(1))
        if torch.is_grad_enabled():
            outputs = _Multiply.apply(notes, ticket, rows, forward, backward, offset)
        else:
            outputs = forward.times(rows, offset)
        return outputs if inputs.ndim == 2 else outputs.view(*inputs.shape[:-1], len(weight))

    return linear


def _linear_gradients(inputs: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    return weight_gradient(gradient, inputs), gradient.sum(dim=0)


class Words(Deferred, nn.Embedding):
    def bind(self) -> Callable[[Tensor], Tensor]:
        notes: Notes = []
        table = self.weight.detach()

        def gradients(words: Tensor, gradient: Tensor) -> tuple[Tensor]:
            # Unlike `index_add_`, this sums in a fixed order on a GPU too.
            return (
                torch.ops.aten.embedding_dense_backward(gradient, words, len(table), -1, False),
            )

        ticket = _Collect.apply(notes, gradients, self.weight)
        return lambda words: _LookUp.apply(notes, ticket, words, table)


class _Collect(Function):
    """Its output is an input of every use of the layer, so autograd comes here after them all."""

    @staticmethod
    def forward(ctx: Any, notes: Notes, gradients: Any, *parameters: Any) -> Tensor:
        ctx.notes, ctx.gradients = notes, gradients
        ctx.set_materialize_grads(False)
        return parameters[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        columns = [join_rows(column) for column in zip(*ctx.notes, strict=True)]
        ctx.notes.clear()
        pairs = zip(ctx.gradients(*columns), ctx.needs_input_grad[2:], strict=True)
        return None, None, *(gradient if needed else None for gradient, needed in pairs)


class _Multiply(Function):
    @staticmethod
    def forward(ctx: Any, notes: Notes, ticket: Tensor, inputs: Tensor, *layer: Any) -> Tensor:
        forward, ctx.weights, bias = layer
        ctx.notes = notes
        ctx.save_for_backward(inputs)
        return forward.times(inputs, bias).detach()  # as a view, it could not be changed in place

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (inputs,) = gradients, ctx.saved_tensors
        if ctx.needs_input_grad[1]:
            ctx.notes.append((inputs.detach(), gradient))
        passed = ctx.weights.times(gradient) if ctx.needs_input_grad[2] else None
        return None, None, passed, None, None, None


class _LookUp(Function):
    @staticmethod
    def forward(ctx: Any, notes: Notes, ticket: Tensor, words: Tensor, table: Tensor) -> Tensor:
        ctx.notes, ctx.words = notes, words
        return functional.embedding(words, table)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, ...]:
        ctx.notes.append((ctx.words.flatten(), gradients[0].flatten(0, -2)))
        return None, None, None, None
