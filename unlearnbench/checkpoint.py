"""A place for a long fit to save its progress."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
from torch import Tensor

from unlearnbench.files import write_atomically


def read_saved(path: Path, device: str) -> dict[str, Tensor]:
    # Copied, because matrix products round differently on the unaligned memory of a mapped file.
    return {name: tensor.to(device, copy=True) for name, tensor in safetensors.torch.load_file(path).items()}


@dataclass(frozen=True)
class Checkpoint:
    """Tensors in one safetensors file. The harness gives each distinct fit its own."""

    path: Path

    def load(self, device: str = "cpu") -> dict[str, Tensor]:
        """What was last saved, or nothing."""
        return read_saved(self.path, device) if self.path.exists() else {}

    def save(self, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
        separate = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
        write_atomically(self.path, safetensors.torch.save(separate, metadata))


def prefixed(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {prefix + name: tensor for name, tensor in tensors.items()}


def part(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The inverse of `prefixed`, for several sets of tensors in one file."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
