"""Additive attention (Huang et al., Eq. 3-4) for rows that share their photos' regions."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional


def attention_scores(keys: Tensor, photo: Tensor, query: Tensor, weight: Tensor) -> Tensor:
    """`tanh(keys[photo] + query) @ weight`, (rows, regions), plus a constant that softmax drops.

    `keys` is (photos, regions, size), and `query` (rows, size).
    """
    return _Scores.apply(keys, photo, query, weight)


def weighted_regions(values: Tensor, photo: Tensor, attention: Tensor) -> Tensor:
    """`attention @ values[photo]`, without a copy of the regions for each row."""
    count = values.size(1)
    index = torch.arange(count, device=photo.device).add(photo[:, None], alpha=count)
    return functional.embedding_bag(
        index, values.flatten(0, 1), mode="sum", per_sample_weights=attention
    )


class _Scores(Function):
    """Nothing else in a step is as large as (rows, regions, size), so passes over it are counted.

    tanh(x) = 2σ(2x) - 1, and a CPU can be ten times as quick at σ.
    """

    @staticmethod
    def forward(ctx: Any, keys: Tensor, photo: Tensor, query: Tensor, weight: Tensor) -> Tensor:
        mixed = keys.index_select(0, photo)
        torch.add(2 * query[:, None], mixed, alpha=2, out=mixed).sigmoid_()
        ctx.save_for_backward(mixed, keys, photo, query, weight)
        return mixed @ (2 * weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (mixed, keys, photo, query, weight) = gradients, ctx.saved_tensors
        if torch.is_grad_enabled():  # for a second derivative, which must see where it came from
            mixed = (2 * (keys[photo] + query[:, None])).sigmoid()
        # The weight is the same for all rows and regions, so it can wait until they are summed.
        inner = torch.ops.aten.sigmoid_backward(gradient[:, :, None].expand_as(mixed), mixed)
        of_keys = torch.zeros_like(keys).index_add_(0, photo, inner)
        slope = 4 * weight
        of_weight = 2 * (gradient.flatten() @ mixed.flatten(0, 1))
        return of_keys.mul_(slope), None, inner.sum(dim=1).mul_(slope), of_weight
