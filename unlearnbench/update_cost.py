"""What a fitted method spends to forget one more speaker."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from unlearnbench.checkpoint import Checkpoint
from unlearnbench.contracts.method import Method, Task


def measure_update(method: Method[Any], task: Task, tensors: Mapping[str, Tensor]) -> dict[str, float]:
    """The first retain speaker opts out. Sizes count every tensor that is new or has changed."""
    (speaker, clips), *others = task.retain.items()
    device = method.device
    if on_gpu := device.startswith("cuda"):
        torch.cuda.reset_peak_memory_stats(device)
    # A checkpoint that outlived this call would make the next measurement too short.
    with tempfile.TemporaryDirectory() as folder:
        checkpoint, started = Checkpoint(Path(folder, "update")), time.monotonic()
        longer = replace(
            task, forget={**task.forget, speaker: clips}, retain=dict(others), checkpoint=checkpoint
        )
        updated = method.update(longer, tensors).tensors
        minutes = (time.monotonic() - started) / 60
    changed = [
        new
        for name, new in updated.items()
        if name not in tensors or not torch.equal(new.cpu(), tensors[name].cpu())
    ]
    costs = {
        "update-parameters": sum(tensor.numel() for tensor in changed),
        "update-minutes": minutes,
        "update-megabytes": sum(tensor.nbytes for tensor in changed) / 1e6,
    }
    return costs | ({"update-gpu-gigabytes": torch.cuda.max_memory_allocated(device) / 1e9} if on_gpu else {})
