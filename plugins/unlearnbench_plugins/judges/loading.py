"""Build a judge's network from its weights, and name the judge after them."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from unlearnbench.weights import load_strictly

type Renames = Sequence[tuple[str, str]]


class _SkipInitialisation(TorchFunctionMode):
    """Leaves parameters unset. Unlike the meta device, it still computes buffers that no file holds."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == nn.init.__name__:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def load_network[M: nn.Module](
    build: Callable[[], M], tensors: Mapping[str, Tensor], origin: Path, device: str
) -> M:
    """A frozen network that holds exactly `tensors`."""
    with torch.random.fork_rng(devices=[]), _SkipInitialisation():
        network = build()
    load_strictly(network, tensors, origin)
    return network.to(device).eval().requires_grad_(False)


def rename(name: str, renames: Renames) -> str:
    """Apply each (old, new) replacement in turn."""
    for old, new in renames:
        name = name.replace(old, new)
    return name


def label_weights(judge: str, source: str, file: Path) -> str:
    """A hub name identifies weights. A folder's name does not, so their content is used instead."""
    if not Path(source).expanduser().is_dir():
        return f"{judge}:{source}"
    with file.open("rb") as content:
        return f"{judge}-{hashlib.file_digest(content, 'sha256').hexdigest()[:8]}"
