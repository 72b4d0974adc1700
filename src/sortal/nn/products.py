"""The matrix product behind every answer and every search."""

import torch
from torch import Tensor, nn

# torch gives float32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN,
# which torch also holds, is twice as fast there. It takes a moment to meet each new shape.
# The public way to it, `to_mkldnn`, would copy both factors and the product.
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `rows @ weight.T + bias`."""
    is_training = torch.is_grad_enabled() or torch.is_autocast_enabled("cpu")
    if is_training or not HAS_ONEDNN or torch.compiler.is_exporting():
        return nn.functional.linear(rows, weight, bias)
    if rows.is_cpu and rows.dtype == weight.dtype == torch.float32 and rows.numel():
        return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return nn.functional.linear(rows, weight, bias)
