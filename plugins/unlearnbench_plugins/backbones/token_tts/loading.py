"""Build a network to the sizes that its checkpoint shows, and load it strictly."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from unlearnbench.errors import UnlearnbenchError
from unlearnbench.weights import load_strictly, read_tensors

type Tensors = Mapping[str, Tensor]

_DIRECTION_OF_GAIN = {
    "weight_g": "weight_v",
    "parametrizations.weight.original0": "parametrizations.weight.original1",
}


def under(tensors: Tensors, prefix: str) -> dict[str, Tensor]:
    """The tensors of the submodule `prefix`, by their names within it."""
    start = f"{prefix}."
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}


def count(tensors: Tensors, prefix: str) -> int:
    """The length of the module list `prefix`."""
    return 1 + max((int(name.partition(".")[0]) for name in under(tensors, prefix)), default=-1)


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


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Report a failure to make sense of `path` as a fault of that file; libraries raise all kinds."""
    try:
        yield
    except UnlearnbenchError, MemoryError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0][:200]
        raise UnlearnbenchError(
            f"{path} is damaged or belongs to another model ({reason}). "
            "Check the `weights` setting, or delete the file and download it again."
        ) from error


def load_network[M: nn.Module](
    path: Path,
    build: Callable[[Tensors], M],
    select: Callable[[dict[str, Any]], Tensors] = dict,
    device: str = "cpu",
) -> M:
    """A frozen fp32 network, made by `build` from what `select` takes from the file."""
    # Whichever call happens to load the weights, they must stay fit for fine-tuning.
    with torch.inference_mode(False):
        with blaming(path):
            tensors = select(read_tensors(path))
            with no_init_weights():
                network = build(tensors)
            load_strictly(network, tensors, path)
        return network.eval().requires_grad_(False).to(device)
