"""The baselines that push away from the forget speakers, with nowhere in particular to go."""

import torch
from torch import Tensor

from unlearnbench_plugins.methods.fine_tuning.exercise import FROZEN, Exercise, Weights
from unlearnbench_plugins.methods.fine_tuning.loop import FineTuning
from unlearnbench_plugins.methods.fine_tuning.settings import AscentSettings


class NegativeGradient(FineTuning[AscentSettings]):
    """Ascend the flow's loss on forget speakers, and descend it on retain speakers."""

    settings_type = AscentSettings

    def loss(self, exercise: Exercise, weights: Weights, is_forget: bool) -> Tensor:
        error = exercise.error(weights)
        return (
            -torch.minimum(error, (1 + self.settings.ceiling) * exercise.error(FROZEN))
            if is_forget
            else error
        )


class Kl(FineTuning[AscentSettings]):
    """Diverge from the frozen backbone on forget speakers, and stay with it on retain speakers."""

    settings_type = AscentSettings

    def loss(self, exercise: Exercise, weights: Weights, is_forget: bool) -> Tensor:
        divergence = exercise.divergence(weights)
        return (
            -torch.minimum(divergence, self.settings.ceiling * exercise.error(FROZEN))
            if is_forget
            else divergence
        )
