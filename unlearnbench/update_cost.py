"""What a fitted method spends to forget one more speaker."""

import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import psutil
import torch
from torch import Tensor

from unlearnbench.contracts.method import Fitted, Method, Task
from unlearnbench.heap import release_freed_memory

_POLL_SECONDS = 0.02


@contextmanager
def _resident_sizes() -> Iterator[list[int]]:
    """The process's size in bytes, sampled from start to end. The system's own peak cannot be reset."""
    release_freed_memory()  # or memory that earlier work freed would hide the rise
    process, is_over = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def poll() -> None:
        while not is_over.wait(_POLL_SECONDS):
            sizes.append(process.memory_info().rss)

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield sizes
    finally:
        is_over.set()
        thread.join()


def measured_update(
    method: Method[Any], task: Task, tensors: Mapping[str, Tensor], added: Collection[str]
) -> tuple[Fitted, dict[str, float]]:
    """Sizes count every tensor that is new or has changed."""
    device = method.device
    if on_gpu := device.startswith("cuda"):
        torch.cuda.reset_peak_memory_stats(device)
    with _resident_sizes() as sizes:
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
