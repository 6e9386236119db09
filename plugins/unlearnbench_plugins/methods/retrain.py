"""Exact unlearning: the backbone's own recipe, from scratch, on the retain speakers alone."""

from collections.abc import Mapping
from typing import Any

from pydantic import PositiveInt
from torch import Tensor

from unlearnbench.contracts.backbone import Backbone, Training
from unlearnbench.contracts.method import Fitted, Method, RewardJudges, System, Task
from unlearnbench.contracts.plugin import Precision, Settings
from unlearnbench_plugins.methods.unmodified import PlainSystem

_CLOSED_SET = (
    "It looks successful because this backbone clones mainly the speakers that it was trained on. "
    "A model that generalises still clones those who were left out (arXiv 2507.20140)."
)


class RetrainSettings(Settings):
    steps: PositiveInt | None = None
    """By default as many as the backbone's own weights had."""
    precision: Precision = "fp32"


class Retrain(Method[RetrainSettings]):
    settings_type = RetrainSettings

    def obstacle(self, backbone: Backbone[Any]) -> str | None:
        return "it has no training recipe" if type(backbone).train_anew is Backbone.train_anew else None

    def fit(self, task: Task) -> Fitted:
        speech, settings = [clip for clips in task.retain.values() for clip in clips], self.settings
        training = Training(settings.steps, settings.precision, task.seed, task.checkpoint, task.progress)
        is_closed_set = not task.backbone.known_speakers().isdisjoint(task.forget)
        return Fitted(task.backbone.train_anew(speech, training), {}, [_CLOSED_SET] if is_closed_set else [])

    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        return PlainSystem(backbone.holding(tensors))
