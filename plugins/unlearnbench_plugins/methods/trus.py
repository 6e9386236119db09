"""TruS (arXiv 2601.20481): project a speaker's direction out of chosen blocks and steps, with no training."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Backbone, Prompt
from unlearnbench.contracts.method import Fitted, RewardJudges, System, Task
from unlearnbench.corpus import Utterance
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import editing, sample, synthesise
from unlearnbench.seeds import derive_seed
from unlearnbench_plugins.methods.gate import GatedMethod, GatedSystem, GateSettings, Match, fit_gate
from unlearnbench_plugins.methods.sampling import spread

type Steps = Literal["chosen", "all"]


class TrusSettings(GateSettings):
    alpha: NonNegativeFloat = 1.2
    """1 removes the speaker's direction, and 2 mirrors it."""
    retain_speakers: PositiveInt = 30
    block_spread: float = 1.0
    """Blocks are steered whose similarity to the retain mean is below the mean plus this many deviations."""
    steered_steps: Steps = "chosen"
    """In a steered block: the steps whose similarity is below the block's mean, or all."""
    forget_clips: PositiveInt = 1
    tap: Literal["block", "feed-forward"] = "block"
    """Whose output is edited: the whole block's, as in the authors' code, or its feed-forward layer's."""
    steer_unconditional: bool = True


def directions(own: Tensor, prototype: Tensor, block_spread: float, steps: Steps = "chosen") -> Tensor:
    """From pooled activations (blocks, steps, width): unit vectors where chosen, and zero elsewhere."""
    cosines = functional.cosine_similarity(own, prototype, dim=-1)
    by_block = cosines.mean(1, keepdim=True)
    chosen = by_block < by_block.mean() + block_spread * by_block.std(correction=0)
    if steps == "chosen":
        chosen = chosen & (cosines < by_block)
    return functional.normalize(own - prototype, dim=-1) * chosen[..., None]


def project_out(stream: Tensor, direction: Tensor, alpha: float) -> Tensor:
    return stream - alpha * (stream @ direction)[..., None] * direction


def _taps(backbone: Backbone[Any], settings: TrusSettings) -> list[nn.Module]:
    return list(backbone.blocks().values() if settings.tap == "block" else backbone.feed_forwards())


def _pooled(task: Task, utterance: Utterance, settings: TrusSettings) -> Tensor:
    """Each tap's output at each step (blocks, steps, width): the mean of its frames at unit length."""
    backbone, seed = task.backbone, derive_seed(task.seed, utterance.id)
    steps: list[list[Tensor]] = [[] for _ in backbone.blocks()]

    def record(block: int, output: Tensor) -> Tensor:
        steps[block].append(functional.normalize(output[0], dim=-1, eps=1e-8).mean(0))
        return output

    conditioning = backbone.condition(task.prompter(utterance), utterance.text, seed)
    with editing(backbone, record, _taps(backbone, settings)):
        sample(backbone, conditioning, seed)
    return torch.stack([torch.stack(own) for own in steps])


class TrusSystem(GatedSystem[TrusSettings]):
    def protect(self, match: Match, prompt: Prompt, text: str, seed: int) -> Audio:
        own, settings = self.tensors[f"directions.{match.speaker}"], self.settings
        calls: Counter[int] = Counter()

        def steer(block: int, output: Tensor) -> Tensor:
            calls[block] += 1
            steered = project_out(output, own[block, calls[block] - 1], settings.alpha)
            return steered if settings.steer_unconditional else torch.cat([steered[:1], output[1:]])

        with editing(self.backbone, steer, _taps(self.backbone, settings)):
            return synthesise(self.backbone, prompt, text, seed)


class Trus(GatedMethod[TrusSettings]):
    settings_type = TrusSettings
    update_reads_texts = True

    def obstacle(self, backbone: Backbone[Any]) -> str | None:
        has_taps = self.settings.tap == "block" or type(backbone).feed_forwards is not Backbone.feed_forwards
        return None if has_taps else "it does not name its feed-forward layers; use method.tap=block"

    @torch.no_grad()
    def fit(self, task: Task) -> Fitted:
        retain = spread(list(task.retain.values()), self.settings.retain_speakers)
        tracked = task.progress.track(retain, "TruS: retain speakers")
        pooled = [_pooled(task, clips[0], self.settings) for clips in tracked]
        return self.update(task, {"prototype": torch.stack(pooled).mean(0)}, task.forget)

    @torch.no_grad()
    def update(self, task: Task, tensors: Mapping[str, Tensor], added: Collection[str]) -> Fitted:
        fitted, settings = dict(tensors), self.settings
        for speaker in task.progress.track(list(added), "TruS: forget speakers"):
            clips = spread(task.forget[speaker], settings.forget_clips)
            pooled = torch.stack([_pooled(task, clip, settings) for clip in clips]).mean(0)
            own = directions(pooled, tensors["prototype"], settings.block_spread, settings.steered_steps)
            if not own.any():
                raise UnlearnbenchError(
                    f"TruS chose no block and step for the speaker {speaker}, so it would change nothing. "
                    "Raise method.block_spread, or set method.steered_steps=all."
                )
            fitted[f"directions.{speaker}"] = own
        return Fitted(fit_gate(task, settings, fitted, added), {})

    def load(self, tensors: Mapping[str, Tensor], backbone: Backbone[Any], judges: RewardJudges) -> System:
        return TrusSystem(tensors, backbone, judges.speaker, self.settings)
