"""GUARD: h_l += g(e) s_l after every decoder block, with the backbone frozen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import part, prefixed
from unlearnbench.contracts.backbone import Backbone, Prompt
from unlearnbench.contracts.judge import SpeakerJudge
from unlearnbench.contracts.method import Fitted, Method, RewardJudges, System, Task
from unlearnbench.flow import synthesise
from unlearnbench.forecast import seconds_of
from unlearnbench.progress import Progress
from unlearnbench_plugins.methods.guard.gate import Gate, gate_input, load_gate
from unlearnbench_plugins.methods.guard.preparation import search_space, speaker_prototype, study_speakers
from unlearnbench_plugins.methods.guard.search import Search
from unlearnbench_plugins.methods.guard.settings import GuardSettings


@dataclass(frozen=True)
class GuardedSystem(System):
    backbone: Backbone[Any]
    judge: SpeakerJudge[Any]
    network: Gate
    steering: Tensor
    settings: GuardSettings

    def _strength(self, prompt: Prompt) -> float:
        embedding = gate_input(prompt.audio, self.backbone, self.judge)
        return float(self.network.strength(embedding, self.settings.gate_threshold))

    def gate(self, prompt: Prompt) -> bool:
        return self._strength(prompt) > 0

    def speak(self, prompt: Prompt | None, text: str, seed: int) -> Audio:
        strength = self._strength(prompt) if prompt else 0.0
        steering = strength * self.steering if strength else None
        return synthesise(self.backbone, prompt, text, seed, steering, self.settings.steer_unconditional)


class Guard(Method[GuardSettings]):
    settings_type = GuardSettings
    rewards = ("speaker", "recogniser", "quality")

    @torch.no_grad()
    def fit(self, task: Task) -> Fitted:
        if not task.checkpoint.load():
            prepared = study_speakers(task, self.settings) | search_space(task, self.settings)
            prepared["baseline_quality"] = Search(task, self.settings, prepared).baseline_quality()
            task.checkpoint.save(prefixed(prepared, "prepared."))
        saved = task.checkpoint.load()
        prepared = part(saved, "prepared.")
        steering, report = Search(task, self.settings, prepared).run(saved)
        return Fitted({"steering": steering, **prefixed(part(prepared, "gate."), "gate.")}, report)

    @torch.no_grad()
    def estimate_seconds(self, task: Task) -> float:
        """The search alone, which is most of the fit, from one group that is left unsteered."""
        quiet = replace(task, progress=Progress(quiet=True))
        voice = speaker_prototype(task, [next(iter(task.forget.values()))[0].audio()])
        prepared = search_space(quiet, GuardSettings(search="full"))
        prepared["prototypes"] = voice.expand(len(task.forget) + 1, -1)
        search = Search(task, self.settings, prepared)
        steering = prepared["origin"].expand(self.settings.candidates, -1, -1)
        left = self.settings.updates - len(task.checkpoint.load().get("curve", ()))
        return left * seconds_of(lambda: search.attempt(steering, "estimate", 0))

    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        gate = load_gate(part(tensors, "gate."))
        return GuardedSystem(backbone, judges.speaker, gate, tensors["steering"], self.settings)
