"""Build a network to the sizes that its checkpoint shows, and load it strictly."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from unlearnbench.checkpoint import part
from unlearnbench.weights import blaming, frozen_network, read_tensors

type Tensors = Mapping[str, Tensor]

_DIRECTION_OF_GAIN = {
    "weight_g": "weight_v",
    "parametrizations.weight.original0": "parametrizations.weight.original1",
}


def count(tensors: Tensors, prefix: str) -> int:
    """The length of the module list `prefix`."""
    return 1 + max((int(name.partition(".")[0]) for name in part(tensors, f"{prefix}.")), default=-1)


def fold_weight_norm(tensors: Tensors) -> dict[str, Tensor]:
    """Replace each gain and direction, in either of PyTorch's spellings, with the weight that they make."""
    folded = dict(tensors)
    for name in tensors:
        for gain, direction in _DIRECTION_OF_GAIN.items():
            if found := re.fullmatch(rf"(.+)\.{re.escape(gain)}", name):
                vector = folded.pop(f"{found[1]}.{direction}").float()
                norm = torch.linalg.vector_norm(vector, dim=(1, 2), keepdim=True)
                folded[f"{found[1]}.weight"] = vector * (folded.pop(name) / norm)
    return folded


def load_network[M: nn.Module](
    path: Path,
    build: Callable[[Tensors], M],
    select: Callable[[dict[str, Any]], Tensors] = dict,
    device: str = "cpu",
) -> M:
    """A frozen fp32 network, made by `build` from what `select` takes from the file."""
    with blaming(path):
        tensors = select(read_tensors(path))
    return frozen_network(lambda: build(tensors), tensors, path, device)
