"""Run a backbone with other decoder weights, and leave its own untouched."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import prefixed
from unlearnbench.contracts.backbone import Backbone, Prompt
from unlearnbench.contracts.method import System
from unlearnbench.flow import synthesise


class _Holder(nn.Module):
    def __init__(self, decoder: nn.Module) -> None:
        super().__init__()
        self.decoder = decoder

    def forward[T](self, work: Callable[[], T]) -> T:
        return work()


def with_weights[T](backbone: Backbone[Any], weights: Mapping[str, Tensor], work: Callable[[], T]) -> T:
    return torch.func.functional_call(_Holder(backbone.decoder), prefixed(weights, "decoder."), (work,))


@dataclass(frozen=True)
class TunedSystem(System):
    backbone: Backbone[Any]
    weights: Mapping[str, Tensor]

    def speak(self, prompt: Prompt | None, text: str, seed: int) -> Audio:
        return with_weights(
            self.backbone, self.weights, lambda: synthesise(self.backbone, prompt, text, seed)
        )
