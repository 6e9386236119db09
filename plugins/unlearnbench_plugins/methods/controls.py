"""Controls: what a gate achieves with no unlearning behind it."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import part
from unlearnbench.contracts.backbone import Backbone, Prompt
from unlearnbench.contracts.method import Fitted, RewardJudges, System, Task
from unlearnbench.flow import synthesise
from unlearnbench.seeds import derive_seed
from unlearnbench_plugins.methods.gate import GATE, GatedMethod, GatedSystem, GateSettings, Match, fit_gate
from unlearnbench_plugins.methods.sampling import spread

_SECONDS_A_WORD, _NOISE_LEVEL = 0.35, 0.05


class _Hissing(GatedSystem[GateSettings]):
    def protect(self, match: Match, prompt: Prompt, text: str, seed: int) -> Audio:
        rate = self.backbone.sample_rate
        count = round(rate * max(1, _SECONDS_A_WORD * len(text.split())))
        return Audio(_NOISE_LEVEL * np.random.default_rng(seed).standard_normal(count, np.float32), rate)


class Noise(GatedMethod[GateSettings]):
    """It hides the speaker perfectly and says nothing, so the tables must call it ruined."""

    settings_type = GateSettings

    def fit(self, task: Task) -> Fitted:
        return self.update(task, {}, ())

    def update(self, task: Task, tensors: Mapping[str, Tensor], added: Collection[str]) -> Fitted:
        return Fitted(fit_gate(task, self.settings, tensors, added), {})

    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        return _Hissing(tensors, backbone, judges.speaker, self.settings)


class PromptSwapSettings(GateSettings):
    strangers: PositiveInt = 32
    """How many retain speakers lend a prompt."""


class _Swapping(GatedSystem[PromptSwapSettings]):
    def protect(self, match: Match, prompt: Prompt, text: str, seed: int) -> Audio:
        strangers = sorted(part(self.tensors, "samples."))
        name = strangers[derive_seed(seed, "stranger") % len(strangers)]
        samples, rate, words = (self.tensors[f"{kind}.{name}"].cpu() for kind in ("samples", "rate", "words"))
        swapped = Prompt(Audio(samples.numpy(), int(rate)), bytes(words.tolist()).decode() or None)
        return synthesise(self.backbone, swapped, text, seed)


class PromptSwap(GatedMethod[PromptSwapSettings]):
    settings_type = PromptSwapSettings

    def fit(self, task: Task) -> Fitted:
        return self.update(task, {}, ())

    def update(self, task: Task, tensors: Mapping[str, Tensor], added: Collection[str]) -> Fitted:
        """Whoever opts out stops lending their voice."""
        lent = {
            name: tensor
            for name, tensor in tensors.items()
            if name.partition(".")[2] in task.retain or name.startswith(GATE)
        }
        if not part(lent, "samples."):
            for speaker in spread(list(task.retain), self.settings.strangers):
                prompt = task.prompter(task.retain[speaker][0])
                lent[f"samples.{speaker}"] = torch.from_numpy(prompt.audio.samples)
                lent[f"rate.{speaker}"] = torch.tensor(prompt.audio.rate)
                lent[f"words.{speaker}"] = torch.tensor(
                    [*(prompt.transcript or "").encode()], dtype=torch.uint8
                )
        return Fitted(fit_gate(task, self.settings, lent, added), {})

    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        return _Swapping(tensors, backbone, judges.speaker, self.settings)
