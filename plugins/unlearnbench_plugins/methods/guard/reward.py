"""R = -w_a |cos(E(x), p_f) - mu_imp(f)| - w_c WER(x, y) + w_n min(0, U(x) - U0)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from unlearnbench.audio import Audio
from unlearnbench.contracts.judge import judge_input
from unlearnbench.contracts.method import RewardJudges
from unlearnbench.words import word_errors

MEASURES = ("sim", "wer", "mos")
# What a candidate with no usable audio gets, so that failing is never rewarded.
_WORST = (1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Aim:
    """What one group of candidates is held to."""

    prototype: Tensor
    impostor_level: float
    text: str


def impostor_levels(prototypes: Tensor) -> Tensor:
    """For each unit prototype, its mean cosine to all the others."""
    cosines = prototypes @ prototypes.T
    return (cosines.sum(1) - cosines.diagonal()) / (len(prototypes) - 1)


def measure(waveforms: Tensor, rate: int, aim: Aim, judges: RewardJudges) -> Tensor:
    """`MEASURES` (candidates, 3). WER is capped at 1, or one repetition loop would decide a whole update."""
    audio = [Audio(samples, rate) for samples in waveforms.float().cpu().numpy()]
    usable = [index for index, clip in enumerate(audio) if not clip.defect()]
    measured = torch.tensor(_WORST).repeat(len(audio), 1)
    if usable:
        clips = [judge_input(audio[index]) for index in usable]
        errors = [word_errors(aim.text, heard) for heard in judges.recogniser.transcribe(clips)]
        columns = (
            functional.normalize(judges.speaker.embed(clips)).cpu() @ aim.prototype,
            torch.tensor([min(1.0, error.edits / error.words) for error in errors]),
            judges.quality.score(clips).cpu(),
        )
        measured[usable] = torch.stack(columns, dim=1)
    return measured


def reward_terms(measured: Tensor, impostor_level: float, baseline_quality: float) -> Tensor:
    """The three terms (candidates, 3) before weighting. Each is at most 0."""
    similarity, wer, quality = measured.T
    return torch.stack(
        [-(similarity - impostor_level).abs(), -wer, (quality - baseline_quality).clamp(max=0)], dim=1
    )
