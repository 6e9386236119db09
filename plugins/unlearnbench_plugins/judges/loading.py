"""Build a judge's network from its weights, and name the judge after them."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from unlearnbench.weights import load_strictly, locate, read_tensors

type Renames = Sequence[tuple[str, str]]


class _SkipInitialisation(TorchFunctionMode):
    """Leaves parameters unset. Unlike the meta device, it still computes buffers that no file holds."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__module__", None) == nn.init.__name__:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **(kwargs or {}))


def locate_nested(source: str, path: str) -> Path:
    """The file at `path` in a hub repository or a copy of it. A folder may also hold it at its top."""
    at_top = Path(source).expanduser() / Path(path).name
    return at_top if at_top.is_file() else locate(source, path)


def read_state(path: Path) -> dict[str, Tensor]:
    """A checkpoint's tensors, which training code often stores under the key `model`."""
    content = read_tensors(path)
    return content["model"] if isinstance(content.get("model"), dict) else content


def load_network[M: nn.Module](
    build: Callable[[], M], tensors: Mapping[str, Tensor], origin: Path, device: str
) -> M:
    """A frozen network that holds exactly `tensors`."""
    with torch.random.fork_rng(devices=[]), _SkipInitialisation():
        network = build()
    load_strictly(network, tensors, origin)
    return network.to(device).eval().requires_grad_(False)


def rename(name: str, renames: Renames) -> str:
    """Apply each (pattern, replacement) in turn."""
    for pattern, replacement in renames:
        name = re.sub(pattern, replacement, name)
    return name


def label_weights(judge: str, source: str, file: Path, known: Mapping[str, str] | None = None) -> str:
    """A hub name identifies weights. A folder's name does not, so the start of their SHA-256 is used.

    `known` gives plainer labels for some hub names and hashes.
    """
    known = known or {}
    if not Path(source).expanduser().is_dir():
        return known.get(source, f"{judge}:{source}")
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()[:8]
    return known.get(digest, f"{judge}-{digest}")
