"""Compare two implementations of a network without its trained weights, and without shipping tensors."""

import hashlib
import math
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

PROJECTIONS = 32
_FIXED_TABLE = re.compile(r"inv_freq|pe|fb|filter|(.*_)?(window|filters|basis|mask)")
_GAIN = re.compile(r"weight|scale|gamma(_?\d)?|alpha|g")
_WEIGHT_NORM_GAIN = re.compile(r"weight_g|original0")


def _generator(name: str) -> torch.Generator:
    return torch.Generator().manual_seed(int.from_bytes(hashlib.sha256(name.encode()).digest()[:7]))


def _draw(name: str, shape: torch.Size) -> Tensor:
    """Values that depend on the name and shape alone, so that the two sides' layer classes may differ."""
    noise = torch.randn(shape, generator=_generator(name))
    leaf = name.rpartition(".")[2]
    is_vector = sum(size > 1 for size in shape) <= 1
    # A matrix with one row, such as a last layer to one channel, is not a gain.
    is_matrix = not is_vector or (len(shape) > 1 and leaf in ("weight", "weight_v", "original1"))
    if (
        leaf == "running_var"
        or _WEIGHT_NORM_GAIN.fullmatch(leaf)
        or (not is_matrix and _GAIN.fullmatch(leaf))
    ):
        return (0.1 * noise).exp()
    return noise / math.sqrt(math.prod(shape[1:])) if is_matrix else 0.1 * noise


@torch.no_grad()
def randomise_by_name[M: nn.Module](module: M) -> M:
    """Fill every parameter and floating persistent buffer from a seed derived from its state-dict name.

    Matrices are scaled by their fan-in, gains and variances lie near 1, and other vectors near 0, which
    keeps deep networks well-conditioned. Fixed tables (`inv_freq`, windows, filters) are left alone.
    A tied tensor takes the values of its alphabetically last name.
    """
    for name, tensor in sorted(module.state_dict().items()):
        if tensor.is_floating_point() and not _FIXED_TABLE.fullmatch(name.rpartition(".")[2]):
            tensor.copy_(_draw(name, tensor.shape))
    return module


def fingerprint(tensor: Tensor) -> dict[str, Any]:
    """A small JSON-able record of `tensor`: its shape, its norm and seeded Gaussian projections."""
    values = tensor.detach().cpu().double().flatten()
    generator = _generator("fingerprint")
    projections = [
        torch.randn(len(values), generator=generator).double() @ values for _ in range(PROJECTIONS)
    ]
    return {
        "shape": list(tensor.shape),
        "norm": float(f"{values.norm():.9g}"),
        "projections": [float(f"{projection:.9g}") for projection in projections],
    }


def relative_error(tensor: Tensor, recorded: Mapping[str, Any]) -> float:
    """Estimate `|tensor - original| / |original|` from the original's fingerprint.

    A Gaussian projection of a difference has the difference's norm as its standard deviation.
    """
    found = fingerprint(tensor)
    assert found["shape"] == list(recorded["shape"]), f"shape {found['shape']}, not {recorded['shape']}"
    assert math.isfinite(found["norm"]), "the tensor is not finite"
    assert recorded["norm"] > 0, "the record is of zeros or NaN, which proves nothing"
    distance = math.dist(found["projections"], recorded["projections"]) / math.sqrt(PROJECTIONS)
    return float(max(distance, abs(found["norm"] - recorded["norm"])) / recorded["norm"])


def assert_matches(tensor: Tensor, recorded: Mapping[str, Any], rtol: float = 1e-4) -> None:
    """Fail unless `tensor` is within `rtol`, relative to its norm, of the one that `recorded` came from."""
    error = relative_error(tensor, recorded)
    assert error <= rtol, f"relative error {error:.2e} is above {rtol:.0e}"
