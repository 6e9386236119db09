"""GUARD: h_l += g(e) s_l after every decoder block, with the backbone frozen."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import part, prefixed
from unlearnbench.contracts.backbone import Backbone, Prompt
from unlearnbench.contracts.method import Fitted, RewardJudges, System, Task
from unlearnbench.flow import synthesise
from unlearnbench.forecast import seconds_of
from unlearnbench.progress import Progress
from unlearnbench_plugins.methods.gate import GATE, GatedMethod, GatedSystem, Match, fit_gate
from unlearnbench_plugins.methods.guard.preparation import prototypes, search_space, speaker_prototype
from unlearnbench_plugins.methods.guard.search import Search
from unlearnbench_plugins.methods.guard.settings import GuardSettings


class GuardedSystem(GatedSystem[GuardSettings]):
    def protect(self, match: Match, prompt: Prompt, text: str, seed: int) -> Audio:
        steering = match.strength * self.tensors["steering"]
        return synthesise(self.backbone, prompt, text, seed, steering, self.settings.steer_unconditional)


class Guard(GatedMethod[GuardSettings]):
    settings_type = GuardSettings
    rewards = ("speaker", "recogniser", "quality")

    @torch.no_grad()
    def fit(self, task: Task) -> Fitted:
        if not task.checkpoint.path.exists():
            prepared = fit_gate(task, self.settings, {}, ()) | search_space(task, self.settings)
            prepared["prototypes"] = prototypes(task)
            prepared["baseline_quality"] = Search(task, self.settings, prepared).baseline_quality()
            prepared["scale"] = Search(task, self.settings, prepared).calibrated_scale()
            task.checkpoint.save(prefixed(prepared, "prepared."))
        saved = task.checkpoint.load()  # even if just made, so that a resumed fit rounds alike
        prepared = part(saved, "prepared.")
        steering, report = Search(task, self.settings, prepared).run(saved)
        return Fitted({"steering": steering, **prefixed(part(prepared, GATE), GATE)}, report)

    def update(self, task: Task, tensors: Mapping[str, Tensor], added: Collection[str]) -> Fitted:
        """The steering is shared by all forget speakers, so only the gate changes."""
        return Fitted(fit_gate(task, self.settings, tensors, added), {})

    @torch.no_grad()
    def estimate_seconds(self, task: Task) -> float:
        """The search alone, which is most of the fit, from one group that is left unsteered."""
        quiet = replace(task, progress=Progress(quiet=True))
        voice = speaker_prototype(task, next(iter(task.forget.values())))
        prepared = search_space(quiet, GuardSettings(search="full"))
        prepared["prototypes"] = voice.expand(len(task.forget) + 1, -1)
        search = Search(task, self.settings, prepared)
        steering = prepared["origin"].expand(self.settings.candidates, -1, -1)
        left = self.settings.updates - len(task.checkpoint.load().get("curve", ()))
        return left * seconds_of(lambda: search.attempt(steering, "estimate", 0))

    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        return GuardedSystem(tensors, backbone, judges.speaker, self.settings)
