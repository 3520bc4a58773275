"""Matrix products, each by the quickest kernel for its device and shape. None keeps a graph."""

import torch
from torch import Tensor
from torch.nn import functional

from rlcap.device import product_type

# On x86, `torch.mm` calls MKL, which can be half as fast as the oneDNN that PyTorch also ships.
ONEDNN = torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
SMALL_PRODUCT = 1 << 21  # multiplications; below this, oneDNN's set-up outweighs its speed
CACHED_WEIGHTS = 1 << 21  # entries; a larger matrix comes from main memory at every step
FEW_ROWS = 128


def operand(values: Tensor) -> Tensor:
    """`values` in the precision that products use."""
    values = values.detach()
    return values.to(product_type(values.device)) if values.dtype == torch.float32 else values


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias` in the precision of `inputs`. `weight` is an `operand`."""
    if weight.dtype != inputs.dtype:
        result = functional.linear(inputs.to(weight.dtype), weight).to(inputs.dtype)
    elif not _suits_onednn(weight, len(inputs)):
        return functional.linear(inputs, weight, bias)
    elif len(inputs) <= FEW_ROWS and weight.numel() > CACHED_WEIGHTS and weight.is_contiguous():
        # oneDNN repacks its second operand at each call, so let that be the small one.
        result = _onednn(weight, inputs).T.clone(memory_format=torch.contiguous_format)
    else:
        return _onednn(inputs, weight, bias)
    return result if bias is None else result.add_(bias)


def weight_gradient(gradient: Tensor, inputs: Tensor) -> Tensor:
    """`gradient.T @ inputs`. oneDNN needs one transposed copy: the smaller of two is made."""
    if _suits_onednn(inputs, gradient.size(1)) and len(inputs) > 2 * inputs.size(1):
        return product(inputs.T, operand(gradient).T).T.contiguous()
    return product(gradient.T, operand(inputs).T)


def _suits_onednn(matrix: Tensor, other_side: int) -> bool:
    large = matrix.numel() * other_side >= SMALL_PRODUCT
    return ONEDNN and large and matrix.is_cpu and matrix.dtype == torch.float32


def _onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # Given strides with gaps, oneDNN would fall back on its reference loop.
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
