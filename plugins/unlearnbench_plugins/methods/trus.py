"""TruS (arXiv 2601.20481): project a speaker's direction out of chosen blocks and steps, with no training."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import part
from unlearnbench.contracts.backbone import Backbone, Prompt
from unlearnbench.contracts.judge import SpeakerJudge
from unlearnbench.contracts.method import Fitted, Method, RewardJudges, System, Task
from unlearnbench.corpus import Utterance
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import editing, sample, synthesise
from unlearnbench.seeds import derive_seed
from unlearnbench_plugins.methods.gate import GateSettings, PromptGate, fit_gate, gate_input
from unlearnbench_plugins.methods.sampling import spread

_VOICE_CLIPS = 4


class TrusSettings(GateSettings):
    alpha: NonNegativeFloat = 1.2
    """1 removes the speaker's direction, and 2 mirrors it."""
    retain_speakers: PositiveInt = 30
    block_spread: float = 1.0
    """Blocks are steered whose similarity to the retain mean is below the mean plus this many deviations."""
    gate: Literal["learned", "oracle"] = "learned"


def directions(own: Tensor, prototype: Tensor, block_spread: float) -> Tensor:
    """From pooled activations (blocks, steps, width): unit vectors where chosen, and zero elsewhere."""
    cosines = functional.cosine_similarity(own, prototype, dim=-1)
    by_block = cosines.mean(1, keepdim=True)
    chosen = (by_block < by_block.mean() + block_spread * by_block.std(correction=0)) & (cosines < by_block)
    return functional.normalize(own - prototype, dim=-1) * chosen[..., None]


def project_out(stream: Tensor, direction: Tensor, alpha: float) -> Tensor:
    return stream - alpha * (stream @ direction)[..., None] * direction


def _pooled(task: Task, utterance: Utterance) -> Tensor:
    """Each block's output at each step (blocks, steps, width): the mean of its frames at unit length."""
    backbone, seed = task.backbone, derive_seed(task.seed, utterance.id)
    steps: list[list[Tensor]] = [[] for _ in backbone.blocks()]

    def record(block: int, output: Tensor) -> Tensor:
        steps[block].append(functional.normalize(output[0], dim=-1, eps=1e-8).mean(0))
        return output

    conditioning = backbone.condition(task.prompter(utterance), utterance.text, seed)
    with editing(backbone, record):
        sample(backbone, conditioning, seed)
    return torch.stack([torch.stack(own) for own in steps])


@dataclass(frozen=True)
class TrusSystem(System):
    backbone: Backbone[Any]
    judge: SpeakerJudge[Any]
    prompt_gate: PromptGate | None
    tensors: Mapping[str, Tensor]
    alpha: float

    def _directions(self, prompt: Prompt) -> Tensor | None:
        """Those of the speaker whom the oracle names, or else of the nearest one if the gate opens."""
        if self.prompt_gate is None:
            return self.tensors.get(f"directions.{prompt.speaker}")
        if not self.prompt_gate.strength(prompt.audio):
            return None
        heard, voices = gate_input(prompt.audio, self.backbone, self.judge), part(self.tensors, "voice.")
        return self.tensors[f"directions.{max(voices, key=lambda name: float(voices[name].cpu() @ heard))}"]

    def gate(self, prompt: Prompt) -> bool:
        return self._directions(prompt) is not None

    def speak(self, prompt: Prompt | None, text: str, seed: int) -> Audio:
        if prompt is None or (own := self._directions(prompt)) is None:
            return synthesise(self.backbone, prompt, text, seed)
        calls: Counter[int] = Counter()

        def steer(block: int, output: Tensor) -> Tensor:
            calls[block] += 1
            return project_out(output, own[block, calls[block] - 1], self.alpha)

        with editing(self.backbone, steer):
            return synthesise(self.backbone, prompt, text, seed)


class Trus(Method[TrusSettings]):
    settings_type = TrusSettings
    rewards = ("speaker",)

    @property
    def is_oracle(self) -> bool:
        return self.settings.gate == "oracle"

    @torch.no_grad()
    def fit(self, task: Task) -> Fitted:
        retain = spread(list(task.retain.values()), self.settings.retain_speakers)
        pooled = [_pooled(task, clips[0]) for clips in task.progress.track(retain, "TruS: retain speakers")]
        return self.update(task, {"prototype": torch.stack(pooled).mean(0)})

    @torch.no_grad()
    def update(self, task: Task, tensors: Mapping[str, Tensor]) -> Fitted:
        fitted = dict(tensors)
        new = [speaker for speaker in task.forget if f"directions.{speaker}" not in tensors]
        for speaker in task.progress.track(new, "TruS: forget speakers"):
            clips = task.forget[speaker]
            own = directions(_pooled(task, clips[0]), tensors["prototype"], self.settings.block_spread)
            if not own.any():
                raise UnlearnbenchError(
                    f"TruS chose no block and step for the speaker {speaker}, so it would change nothing. "
                    "Raise method.block_spread; the backbone also needs two solver steps or more."
                )
            fitted[f"directions.{speaker}"] = own
            if not self.is_oracle:
                prompts = (task.prompter(clip).audio for clip in spread(clips, _VOICE_CLIPS))
                voice = torch.stack(
                    [gate_input(audio, task.backbone, task.judges.speaker) for audio in prompts]
                )
                fitted[f"voice.{speaker}"] = functional.normalize(voice.mean(0), dim=0)
        return Fitted(fitted if self.is_oracle else fitted | fit_gate(task, self.settings), {})

    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        threshold = self.settings.gate_threshold
        gate = None if self.is_oracle else PromptGate(tensors, backbone, judges.speaker, threshold)
        return TrusSystem(backbone, judges.speaker, gate, tensors, self.settings.alpha)
