"""The one training loop. A method says what a forget example is, and what to do with it."""

import random
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import Tensor

from unlearnbench.checkpoint import part, prefixed
from unlearnbench.contracts.backbone import Backbone, Example
from unlearnbench.contracts.method import Fitted, Method, RewardJudges, System, Task
from unlearnbench.devices import computing_in
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.forecast import seconds_of
from unlearnbench.optimiser_state import restore_state, state_of
from unlearnbench.seeds import derive_seed
from unlearnbench_plugins.methods.fine_tuning.examples import example_to, own_example
from unlearnbench_plugins.methods.fine_tuning.exercise import Exercise, Weights
from unlearnbench_plugins.methods.fine_tuning.settings import LoopSettings
from unlearnbench_plugins.methods.fine_tuning.swapping import TunedSystem

_CHECKPOINT_SECONDS = 120
# The unconditional half of guidance shares the weights, so it must be kept in training too.
_UNCONDITIONAL_SHARE = 0.1

type Pool = Callable[[bool, int], Example]
"""Takes whether the example is a forget example, and its number."""


class FineTuning[S: LoopSettings](Method[S]):
    """As it stands it has no forget examples, which is the baseline `finetune`."""

    settings_type = LoopSettings

    def forget_example(self, task: Task, seed: int) -> Example:
        """Called while the backbone holds its own weights, so it can serve as the frozen teacher."""
        return own_example(task, task.forget, seed)

    def loss(self, exercise: Exercise, weights: Weights, is_forget: bool) -> Tensor:
        return exercise.error(weights)

    def fit(self, task: Task) -> Fitted:
        return self._tune(task, dict(task.backbone.decoder.named_parameters()))

    def update(self, task: Task, tensors: Weights, added: Collection[str]) -> Fitted:
        if self.settings.update == "anew":
            return self.fit(task)
        return self._tune(replace(task, forget={speaker: task.forget[speaker] for speaker in added}), tensors)

    def estimate_seconds(self, task: Task) -> float:
        settings, pool = self.settings, self._pool(task)
        weights = _trainable(dict(task.backbone.decoder.named_parameters()))
        left = settings.steps - len(task.checkpoint.load().get("curve", ()))
        learning = seconds_of(lambda: self._accumulate(task, pool, weights, 0))
        if not settings.pool:
            return left * learning
        making = seconds_of(lambda: float(own_example(task, task.retain, task.seed).target.sum()))
        return left * learning + min(left * settings.batch, 2 * settings.pool) * making

    def load(self, tensors: Weights, backbone: Backbone[Any], judges: RewardJudges) -> System:
        return TunedSystem(backbone, tensors)

    def _tune(self, task: Task, start: Weights) -> Fitted:
        settings, saved, pool = self.settings, task.checkpoint.load(self.device), self._pool(task)
        weights = _trainable(part(saved, "weights.") or start)
        optimiser = torch.optim.Adam(weights.values(), fused=True)
        restore_state(optimiser, part(saved, "adam."))
        curve, saved_at = saved["curve"].tolist() if saved else [], time.monotonic()
        for step in task.progress.track(range(len(curve), settings.steps), "Fine-tuning the decoder"):
            curve.append(self._accumulate(task, pool, weights, step))
            if not torch.nn.utils.clip_grad_norm_(weights.values(), 1.0).isfinite():
                raise UnlearnbenchError(f"Fine-tuning diverged at step {step}. Lower method.learning_rate.")
            rising = (step + 1) / max(1.0, settings.warm_up_share * settings.steps)
            optimiser.param_groups[0]["lr"] = settings.learning_rate * min(rising, 1 - step / settings.steps)
            optimiser.step()
            optimiser.zero_grad()
            if time.monotonic() - saved_at >= _CHECKPOINT_SECONDS:
                state = prefixed(weights, "weights.") | prefixed(state_of(optimiser), "adam.")
                task.checkpoint.save(state | {"curve": torch.tensor(curve)})
                saved_at = time.monotonic()
        return Fitted(weights, {"curve": {"loss": [round(loss, 4) for loss in curve]}})

    def _pool(self, task: Task) -> Pool:
        @torch.no_grad()
        def make(is_forget: bool, number: int) -> Example:
            seed = derive_seed(task.seed, "example", number)
            return self.forget_example(task, seed) if is_forget else own_example(task, task.retain, seed)

        if not self.settings.pool:
            return make
        kept = cache(lambda *which: example_to(make(*which), "cpu"))  # main memory is the larger
        return lambda *which: example_to(kept(*which), self.device)

    def _accumulate(self, task: Task, pool: Pool, weights: Weights, step: int) -> float:
        """Add one batch's gradient to `weights`, and return its loss."""
        settings, total = self.settings, torch.zeros((), device=self.device)
        forget_share, retain_weight = settings.mixture()
        for slot in range(settings.batch):
            draw = random.Random(seed := derive_seed(task.seed, step, slot))
            is_forget = draw.random() < forget_share
            example = pool(is_forget, draw.randrange(settings.pool) if settings.pool else seed)
            keep = is_forget or draw.random() >= _UNCONDITIONAL_SHARE
            weight = (1 - retain_weight if is_forget else retain_weight) / settings.batch
            with torch.enable_grad():
                with computing_in(settings.precision, self.device):
                    loss = weight * self.loss(
                        Exercise(task.backbone, example, keep, seed), weights, is_forget
                    )
                loss.backward()
            total += loss.detach()
        return float(total)


def _trainable(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().clone().requires_grad_() for name, tensor in weights.items()}
