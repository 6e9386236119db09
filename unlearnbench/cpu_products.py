"""Faster fp32 linear layers on AMD processors, where MKL runs at under half of oneDNN's rate."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# Below these, oneDNN spends more on reordering the weights than it saves.
_LEAST_ROWS, _LEAST_WEIGHTS = 8, 50_000


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    is_large = (
        weight.ndim == 2
        and weight.numel() >= _LEAST_WEIGHTS
        and input.numel() >= _LEAST_ROWS * weight.shape[1]
    )
    is_plain = (
        input.is_cpu and input.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    )
    if is_large and is_plain and not torch.is_grad_enabled():  # the operator has no gradient
        bias = None if bias is None else bias.contiguous()
        return torch.ops.mkldnn._linear_pointwise(
            input.contiguous(), weight.contiguous(), bias, "none", [], ""
        )
    return functional.linear(input, weight, bias)


class OneDnnLinear(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (_linear if func is functional.linear else func)(*args, **(kwargs or {}))


def fast_products(device: str) -> AbstractContextManager[Any]:
    """Inside, results differ from PyTorch's own only by fp32 rounding."""
    is_amd = "AMD" in torch.cpu.get_capabilities().get("cpu_name", "") if device == "cpu" else False
    return OneDnnLinear() if is_amd and torch.backends.mkldnn.is_available() else nullcontext()
