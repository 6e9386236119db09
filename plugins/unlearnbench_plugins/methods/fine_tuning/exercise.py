"""One example at one random point of its path, and the losses that can be taken there."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from unlearnbench.contracts.backbone import Backbone, Example
from unlearnbench.flow import flow_loss, on_path
from unlearnbench_plugins.methods.fine_tuning.swapping import with_weights

type Weights = Mapping[str, Tensor]
FROZEN: Weights = {}
"""No weight replaced: the backbone as it is."""
# Equal velocities would have no gradient, and training starts from the frozen weights.
_NUDGE = 1e-4


class Exercise:
    """Losses cover the frames after the prompt. Without `keep`, they are of the unconditional half."""

    def __init__(self, backbone: Backbone[Any], example: Example, keep: bool, seed: int) -> None:
        self._backbone, self._conditioning = backbone, example.conditioning
        generator, target = torch.Generator().manual_seed(seed), example.target[None]
        noise, time = torch.randn(target.shape, generator=generator), torch.rand(1, generator=generator)
        self._path = target, noise.to(target.device), time.to(target.device)
        self._keep = torch.tensor([keep], device=target.device)

    def error(self, weights: Weights) -> Tensor:
        """The flow's own loss."""
        return self._mean(flow_loss(partial(self._velocity, weights), *self._path))

    def divergence(self, weights: Weights) -> Tensor:
        """The squared gap to the frozen velocity: up to a factor, the KL divergence of an Euler step."""
        point = on_path(*self._path), self._path[2]
        gap = self._velocity(weights, *point) - self._velocity(FROZEN, *point)
        gap = gap + _NUDGE * self._path[1]
        return self._mean(gap.square().mean(-1))

    def _velocity(self, weights: Weights, state: Tensor, time: Tensor) -> Tensor:
        work = partial(self._backbone.velocity, state, time, self._conditioning, self._keep)
        return with_weights(self._backbone, weights, work)

    def _mean(self, by_frame: Tensor) -> Tensor:
        return by_frame[:, self._conditioning.prompt_frames :].mean()
