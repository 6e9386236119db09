"""An optimiser's state as plain tensors, for a checkpoint."""

from collections import defaultdict
from collections.abc import Mapping

from torch import Tensor
from torch.optim import Optimizer


def state_of(optimiser: Optimizer) -> dict[str, Tensor]:
    states = optimiser.state_dict()["state"]
    return {f"{index}.{name}": tensor for index, own in states.items() for name, tensor in own.items()}


def restore_state(optimiser: Optimizer, tensors: Mapping[str, Tensor]) -> None:
    states: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in tensors.items():
        index, name = key.split(".")
        states[int(index)][name] = tensor.cpu().clone()
    optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
