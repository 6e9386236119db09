"""A few seconds of a recording as a prompt: from the first sound to a pause."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Prompt
from unlearnbench.contracts.judge import Recogniser, judge_input
from unlearnbench.corpus import Utterance

_FRAME_SECONDS = 0.01
_PAUSE_FRAMES = 9
_LEAD_IN_FRAMES = 10
_LEEWAY_FRAMES = 50


def _frame_power(audio: Audio) -> NDArray[np.float64]:
    size = round(_FRAME_SECONDS * audio.rate)
    frames = audio.samples[: len(audio.samples) // size * size].reshape(-1, size)
    return np.convolve(frames.var(axis=1), np.ones(_PAUSE_FRAMES) / _PAUSE_FRAMES, "same")


def excerpt(audio: Audio, seconds: float) -> Audio:
    """Skip leading silence, and end at the quietest moment within half a second of `seconds`."""
    power, wanted = _frame_power(audio), round(seconds / _FRAME_SECONDS)
    start = max(0, int(np.argmax(power > 0.01 * np.quantile(power, 0.95))) - _LEAD_IN_FRAMES)
    earliest, latest = start + wanted - _LEEWAY_FRAMES, start + wanted + _LEEWAY_FRAMES
    end = len(power) if latest >= len(power) else earliest + int(np.argmin(power[earliest:latest]))
    return audio.cut(start * _FRAME_SECONDS, (end - start) * _FRAME_SECONDS)


@dataclass(frozen=True)
class Prompter:
    """Makes every prompt of a run, for evaluation and for training alike."""

    seconds: float
    listener: Recogniser[Any] | None = None
    """For a backbone that needs the prompt's words. It hears just what the cut left, so the two match."""

    def of(self, recording: Audio) -> Prompt:
        audio = excerpt(recording, self.seconds)
        return Prompt(
            audio, self.listener.transcribe([judge_input(audio)])[0].strip() if self.listener else None
        )

    def __call__(self, utterance: Utterance) -> Prompt:
        return self.of(utterance.audio())
