"""Layers whose weight gradient is taken once for all time steps.

Autograd would build a gradient as large as the weights at every step, and add them up. With a few
dozen rows a step, that traffic costs more than the arithmetic. Here each step only notes its input
and its output's gradient, and one product over all the notes follows.

Each backward pass has its own notes. One that builds a graph takes none, and leaves the sum to
autograd, so that derivatives of any order are right.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import Function
from torch.nn import functional

from rlcap.models.products import Weights, join_rows, weight_gradient
from rlcap.runtime.precision import matmul_dtype

# By backward pass, and for each use of a layer: its input, and the output's gradient.
Notes = dict[int, list[tuple[Tensor, Tensor]]]
# A private function. Under a PyTorch that lacks it, no gradient is deferred.
_current_pass: Any = getattr(torch._C, "_current_graph_task_id", None)


class Deferred(nn.Module):
    """A layer that is `bind`-ed anew for each call, or once for all calls within `stepping`."""

    bound: Callable[..., Tensor] | None = None

    def bind(self) -> Callable[..., Tensor]:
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
    def bind(self) -> Callable[..., Tensor]:
        return bind_linear(self.weight, self.bias)

    def recall(self, inputs: Tensor, outputs: Tensor) -> Tensor:
        """`outputs`, made of `inputs` step by step without a graph, now with one for all steps."""
        return (self.bound or self.bind())(inputs, outputs)


def bind_linear(weight: Tensor, bias: Tensor | None) -> Callable[..., Tensor]:
    notes: Notes = {}
    # A score, a value or a gate stays in float32: in bfloat16, close ones would tie.
    dtype = matmul_dtype() if len(weight) > 2 else torch.float32
    ticket = _Collect.apply(notes, partial(_linear_gradients, dtype), weight, bias)
    forward, offset = Weights(weight, dtype), None if bias is None else bias.detach()
    backward = Weights(forward.matrix.T, dtype)

    def linear(inputs: Tensor, known: Tensor | None = None) -> Tensor:
        rows = inputs if inputs.ndim == 2 else inputs.reshape(-1, weight.size(1))
        outputs = forward.times(rows.detach(), offset) if known is None else known
        if torch.is_grad_enabled():
            outputs = _Multiply.apply(notes, ticket, rows, weight, bias, [outputs], backward)
        return outputs if inputs.ndim == 2 else outputs.view(*inputs.shape[:-1], len(weight))

    return linear


def _linear_gradients(dtype: torch.dtype, inputs: Tensor, gradient: Tensor) -> tuple[Tensor, ...]:
    return weight_gradient(gradient, inputs, dtype), gradient.sum(dim=0)


class Words(Deferred, nn.Embedding):
    def reset_parameters(self) -> None:
        if not self.weight.is_meta:  # there, drawing numbers would import all of torch.compile
            super().reset_parameters()

    def bind(self) -> Callable[..., Tensor]:
        notes: Notes = {}
        gradients = partial(_table_gradients, len(self.weight))
        ticket = _Collect.apply(notes, gradients, self.weight)
        return lambda words: _LookUp.apply(notes, ticket, words, self.weight)


def _table_gradients(size: int, words: Tensor, gradient: Tensor) -> tuple[Tensor]:
    # Unlike `index_add_`, this sums in a fixed order on a GPU too.
    return (torch.ops.aten.embedding_dense_backward(gradient, words, size, -1, False),)


def _defers(ctx: Any) -> bool:
    """Whether a use of a layer, whose second input is the ticket, may leave it to `_Collect`."""
    return ctx.needs_input_grad[1] and _current_pass is not None and not torch.is_grad_enabled()


class _Collect(Function):
    """Its output is an input of every use of the layer, so autograd comes here after them all."""

    @staticmethod
    def forward(ctx: Any, notes: Notes, gradients: Any, *parameters: Any) -> Tensor:
        ctx.notes, ctx.gradients = notes, gradients
        ctx.set_materialize_grads(False)
        return parameters[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor | None, ...]:
        if not (notes := ctx.notes and ctx.notes.pop(_current_pass(), None)):
            return (None,) * len(ctx.needs_input_grad)
        columns = [join_rows(column) for column in zip(*notes, strict=True)]
        pairs = zip(ctx.gradients(*columns), ctx.needs_input_grad[2:], strict=True)
        return None, None, *(gradient if needed else None for gradient, needed in pairs)


class _Multiply(Function):
    @staticmethod
    def forward(ctx: Any, notes: Notes, ticket: Tensor, inputs: Tensor, *layer: Any) -> Tensor:
        weight, _, (outputs,), ctx.weights = layer  # in a list, so that autograd takes it for new
        ctx.notes = notes
        ctx.save_for_backward(inputs, weight)
        return outputs.detach()  # as a view, it could not be changed in place

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (inputs, weight) = gradients, ctx.saved_tensors
        _, _, wants_inputs, wants_weight, wants_bias, *_ = ctx.needs_input_grad
        passed = of_weight = of_bias = None
        if _defers(ctx):
            ctx.notes.setdefault(_current_pass(), []).append((inputs.detach(), gradient))
        else:
            of_weight = gradient.T @ inputs if wants_weight else None
            of_bias = gradient.sum(dim=0) if wants_bias else None
        if wants_inputs:
            passed = gradient @ weight if torch.is_grad_enabled() else ctx.weights.times(gradient)
        return None, None, passed, of_weight, of_bias, None, None


class _LookUp(Function):
    @staticmethod
    def forward(ctx: Any, notes: Notes, ticket: Tensor, words: Tensor, table: Tensor) -> Tensor:
        ctx.notes, ctx.words, ctx.size = notes, words, len(table)
        return functional.embedding(words, table)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        note = ctx.words.flatten(), gradients[0].reshape(-1, gradients[0].size(-1))
        if not _defers(ctx):
            return None, None, None, *_table_gradients(ctx.size, *note)
        ctx.notes.setdefault(_current_pass(), []).append(note)
        return None, None, None, None
