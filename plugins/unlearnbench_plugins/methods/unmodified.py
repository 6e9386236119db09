"""The method `none`: the backbone as it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Backbone, Prompt
from unlearnbench.contracts.method import Fitted, Method, RewardJudges, System, Task
from unlearnbench.contracts.plugin import Settings
from unlearnbench.flow import synthesise


@dataclass(frozen=True)
class PlainSystem(System):
    backbone: Backbone[Any]

    def speak(self, prompt: Prompt | None, text: str, seed: int) -> Audio:
        return synthesise(self.backbone, prompt, text, seed)


class Unmodified(Method[Settings]):
    def fit(self, task: Task) -> Fitted:
        return Fitted(tensors={}, report={})

    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        return PlainSystem(backbone)
