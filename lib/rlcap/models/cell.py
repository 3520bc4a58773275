"""An LSTM's update, in as few passes as each device allows."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from rlcap.models.pointwise import tanh
from rlcap.runtime.device import is_cuda


def lstm_update(gates: Tensor, cell: Tensor, more: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """An LSTM's new hidden state and cell, from `gates + more` in `nn.LSTM`'s order.

    Callers make the terms themselves, so that those of a photo or a word are computed once.
    `more` may be added to `gates` in place.
    """
    if is_cuda(gates.device) and gates.ndim == cell.ndim == 2:
        terms = gates, torch.zeros_like(gates) if more is None else more, cell
        # The kernel of `nn.LSTMCell`: one launch forward and one back, in place of twenty.
        return torch.ops.aten._thnn_fused_lstm_cell(*(term.contiguous() for term in terms))[:2]
    if more is not None:
        gates = gates.add_(more)
    hidden, cell, *_ = _Cell.apply(gates, cell) if gates.requires_grad else _update(gates, cell)
    return hidden, cell


def _update(gates: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
    """The hidden state and the cell, and then what their gradients need."""
    enter, forget, candidate, leave = gates.chunk(4, dim=-1)
    enter, forget, leave = enter.sigmoid(), forget.sigmoid(), leave.sigmoid()
    candidate = tanh(candidate)
    cell = torch.addcmul(forget * cell, enter, candidate)
    squashed = tanh(cell)
    return leave * squashed, cell, enter, forget, candidate, leave, squashed


class _Cell(Function):
    """One node in autograd's graph in place of ten, which also gets the quicker `tanh`."""

    @staticmethod
    def forward(ctx: Any, gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        hidden, new_cell, *inner = _update(gates.detach(), cell)
        ctx.save_for_backward(gates, cell, *inner)
        return hidden, new_cell

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        (of_hidden, of_cell), (gates, cell, *inner) = gradients, ctx.saved_tensors
        if torch.is_grad_enabled():  # for a second derivative, which must see where it came from
            _, _, *inner = _update(gates, cell)
        enter, forget, candidate, leave, squashed = inner
        by_sigmoid, by_tanh = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward
        of_cell = of_cell + by_tanh(of_hidden * leave, squashed)
        of_gates = [
            by_sigmoid(of_cell * candidate, enter),
            by_sigmoid(of_cell * cell, forget),
            by_tanh(of_cell * enter, candidate),
            by_sigmoid(of_hidden * squashed, leave),
        ]
        return torch.cat(of_gates, dim=-1), of_cell * forget
