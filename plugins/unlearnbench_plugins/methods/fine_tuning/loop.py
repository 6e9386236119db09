"""The one training loop. A method says what the decoder should answer to a forget speaker's prompt."""

import random
import time
from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from unlearnbench.checkpoint import part, prefixed
from unlearnbench.contracts.backbone import Backbone, Example
from unlearnbench.contracts.method import Fitted, Method, RewardJudges, System, Task
from unlearnbench.contracts.plugin import Precision, Settings
from unlearnbench.devices import computing_in
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import flow_loss
from unlearnbench.forecast import seconds_of
from unlearnbench.optimiser_state import restore_state, state_of
from unlearnbench.seeds import derive_seed
from unlearnbench_plugins.methods.fine_tuning.examples import retain_example
from unlearnbench_plugins.methods.fine_tuning.swapping import TunedSystem, with_weights

_CHECKPOINT_SECONDS = 120
# The unconditional half of guidance shares the weights, so it must be kept in training too.
_UNCONDITIONAL_SHARE = 0.1

type Share = Annotated[float, Field(ge=0, le=1)]


class FineTuningSettings(Settings):
    steps: PositiveInt = 12_000
    batch: PositiveInt = 8
    """Examples a step. They pass through the decoder one at a time."""
    learning_rate: PositiveFloat = 1e-4
    warm_up_share: Share = 0.05
    retain_weight: Share = 0.2
    """The papers' lambda. A forget example weighs the rest."""
    forget_share: Share = 0.2
    """The chance that an example is a forget example."""
    precision: Precision = "fp32"


def example_loss(backbone: Backbone[Any], example: Example, keep: bool, seed: int) -> Tensor:
    """The flow's loss on the frames after the prompt, at one random time."""
    generator, target = torch.Generator().manual_seed(seed), example.target[None]
    noise, moment = (
        draw.to(target.device)
        for draw in (torch.randn(target.shape, generator=generator), torch.rand(1, generator=generator))
    )
    conditioning = example.conditioning
    rows = torch.tensor([keep], device=target.device)
    errors = flow_loss(
        lambda state, time: backbone.velocity(state, time, conditioning, rows), target, noise, moment
    )
    return errors[:, conditioning.prompt_frames :].mean()


class FineTuning(Method[FineTuningSettings]):
    settings_type = FineTuningSettings

    @abstractmethod
    def forget_example(self, task: Task, seed: int) -> Example:
        """Called while the backbone holds its own weights, so it can serve as the frozen teacher."""

    def fit(self, task: Task) -> Fitted:
        settings, saved = self.settings, task.checkpoint.load(self.device)
        weights = _trainable(part(saved, "weights.") or dict(task.backbone.decoder.named_parameters()))
        optimiser = torch.optim.Adam(weights.values())
        restore_state(optimiser, part(saved, "adam."))
        curve, saved_at = saved["curve"].tolist() if saved else [], time.monotonic()
        for step in task.progress.track(range(len(curve), settings.steps), "Fine-tuning the decoder"):
            curve.append(self._accumulate(task, weights, step))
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

    def estimate_seconds(self, task: Task) -> float:
        weights = _trainable(dict(task.backbone.decoder.named_parameters()))
        left = self.settings.steps - len(task.checkpoint.load().get("curve", ()))
        return left * seconds_of(lambda: self._accumulate(task, weights, 0))

    def _accumulate(self, task: Task, weights: Mapping[str, Tensor], step: int) -> float:
        """Add one batch's gradient to `weights`, and return its loss."""
        settings, total = self.settings, torch.zeros((), device=self.device)
        for slot in range(settings.batch):
            seed = derive_seed(task.seed, step, slot)
            draw = random.Random(derive_seed(seed, "kind"))
            is_forget = draw.random() < settings.forget_share
            with torch.no_grad():
                example = self.forget_example(task, seed) if is_forget else retain_example(task, seed)
            keep = is_forget or draw.random() >= _UNCONDITIONAL_SHARE
            weight = (1 - settings.retain_weight if is_forget else settings.retain_weight) / settings.batch
            with torch.enable_grad():
                with computing_in(settings.precision, self.device):
                    work = partial(example_loss, task.backbone, example, keep, derive_seed(seed, "loss"))
                    loss = weight * with_weights(task.backbone, weights, work)
                loss.backward()
            total += loss.detach()
        return float(total)

    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        return TunedSystem(backbone, tensors)


def _trainable(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().clone().requires_grad_() for name, tensor in weights.items()}
