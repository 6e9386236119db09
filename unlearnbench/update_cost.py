"""What a fitted method spends to forget one more speaker."""

import time
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor

from unlearnbench.contracts.method import Fitted, Method, Task
from unlearnbench.heap import resident_sizes


def measured_update(
    method: Method[Any], task: Task, tensors: Mapping[str, Tensor], added: Collection[str]
) -> tuple[Fitted, dict[str, float]]:
    """Sizes count every tensor that is new or has changed."""
    device = method.device
    if on_gpu := device.startswith("cuda"):
        torch.cuda.reset_peak_memory_stats(device)
    with resident_sizes() as sizes:
        started = time.monotonic()
        fitted = method.update(task, tensors, added)
        minutes = (time.monotonic() - started) / 60
    changed = [
        new
        for name, new in fitted.tensors.items()
        if name not in tensors or not torch.equal(new.cpu(), tensors[name].cpu())
    ]
    costs = {
        "update-parameters": sum(tensor.numel() for tensor in changed),
        "update-minutes": minutes,
        "update-megabytes": sum(tensor.nbytes for tensor in changed) / 1e6,
        "update-memory-gigabytes": (max(sizes) - sizes[0]) / 1e9,
    }
    if on_gpu:
        costs["update-gpu-gigabytes"] = torch.cuda.max_memory_allocated(device) / 1e9
    return fitted, costs
