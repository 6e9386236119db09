"""The group-relative evolution strategy, ascended with Adam."""

from collections.abc import Mapping

import torch
from torch import Tensor

from unlearnbench.checkpoint import part, prefixed
from unlearnbench.optimiser_state import restore_state, state_of

_DELTA = 1e-6


def perturbations(count: int, size: int, mirrored: bool, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randn(count // 2 if mirrored else count, size, generator=generator)
    return torch.cat([noise, -noise]) if mirrored else noise


def estimated_gradient(rewards: Tensor, noise: Tensor, sigma: float) -> Tensor:
    """sum(A_k eps_k) / (G sigma), with A_k = (R_k - mean R) / (std R + delta)."""
    advantages = (rewards - rewards.mean()) / (rewards.std(correction=0) + _DELTA)
    return advantages @ noise / (len(rewards) * sigma)


class Ascent:
    """A point that Adam moves uphill. Its state is plain tensors, for checkpoints."""

    def __init__(self, size: int, learning_rate: float, saved: Mapping[str, Tensor]) -> None:
        self.point = saved["point"].clone() if saved else torch.zeros(size)
        self._adam = torch.optim.Adam([self.point], learning_rate, betas=(0.8, 0.99), maximize=True)
        restore_state(self._adam, part(saved, "adam."))

    def step(self, gradient: Tensor) -> None:
        self.point.grad = gradient
        self._adam.step()

    def state(self) -> dict[str, Tensor]:
        return {"point": self.point, **prefixed(state_of(self._adam), "adam.")}
