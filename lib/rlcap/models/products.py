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
    rows = len(inputs)
    if weight.dtype != inputs.dtype:
        result = functional.linear(inputs.to(weight.dtype), weight).to(inputs.dtype)
    elif not _suits_onednn(weight, rows):
        return functional.linear(inputs, weight, bias)
    elif rows <= FEW_ROWS and weight.numel() > CACHED_WEIGHTS and weight.is_contiguous():
        # oneDNN repacks its second operand at each call, so let that be the small one.
        result = _transpose(_onednn(weight, _round_rows(inputs)))[:rows]
    else:
        return _onednn(_round_rows(inputs), weight, bias)[:rows]
    return result if bias is None else result.add_(bias)


def weight_gradient(gradient: Tensor, inputs: Tensor) -> Tensor:
    """`gradient.T @ inputs`. oneDNN needs one transposed copy: the smaller of two is made."""
    inputs = operand(inputs)
    if not _suits_onednn(inputs, gradient.size(1)):
        return product(gradient.T, inputs.T)
    gradient, inputs = _round_rows(gradient), _round_rows(inputs)
    if len(inputs) > 2 * inputs.size(1):
        return _transpose(_onednn(_transpose(inputs), gradient.T))
    return _onednn(_transpose(gradient), inputs.T)


def _round_rows(matrix: Tensor) -> Tensor:
    """Add up to 6% of zero rows. oneDNN compiles and keeps a kernel for every shape it meets."""
    step = max(4, 1 << max(0, len(matrix).bit_length() - 5))
    missing = -len(matrix) % step
    return torch.cat([matrix, matrix.new_zeros(missing, matrix.size(1))]) if missing else matrix


def _transpose(matrix: Tensor) -> Tensor:
    """`matrix.T.contiguous()`, by the one kernel that does it with vector instructions."""
    channels = matrix.reshape(1, 1, 1, -1).permute(0, 3, 1, 2)
    return functional.channel_shuffle(channels, len(matrix)).view(-1, len(matrix))


def _suits_onednn(matrix: Tensor, other_side: int) -> bool:
    large = matrix.numel() * other_side >= SMALL_PRODUCT
    return ONEDNN and large and matrix.is_cpu and matrix.dtype == torch.float32


def _onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # Given strides with gaps, oneDNN would fall back on its reference loop.
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
