"""The `librispeech` benchmark's training clips, decoded once and cropped at random on the device."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import joblib
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unlearnbench.benchmark import load_benchmark
from unlearnbench.corpus import Utterance, read_corpus
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.roles import TRAIN, read_roles
from unlearnbench_plugins.backbones.pocket.sound import HOP, RATE, levelled


def training_utterances(corpus: Path) -> list[Utterance]:
    """No clip with another role, and no clip of an unheard reader."""
    benchmark = load_benchmark("librispeech")
    assert benchmark.roles
    roles = read_roles(benchmark.roles)
    return [
        utterance
        for id, utterance in sorted(read_corpus(corpus).utterances.items())
        if roles.get(id) == TRAIN and utterance.speaker not in benchmark.unheard
    ]


def _levelled_frames(utterance: Utterance) -> NDArray[np.float16]:
    waveform = levelled(torch.from_numpy(utterance.audio().at(RATE).samples))
    return waveform[: len(waveform) // HOP * HOP].half().numpy()


class SpeechStream:
    """Utterances end to end. Positions count mel frames, and a crop stays inside one chapter."""

    def __init__(self, utterances: Sequence[Utterance], device: str, min_frames: int) -> None:
        waveforms = joblib.Parallel(-1)(map(joblib.delayed(_levelled_frames), utterances))
        self.frames = [len(waveform) // HOP for waveform in waveforms]
        self.samples = torch.from_numpy(np.concatenate(waveforms)).to(device)
        self.speakers = sorted({utterance.speaker for utterance in utterances})
        chapters, start = [], 0
        pairs = zip(utterances, self.frames, strict=True)
        for _, group in groupby(pairs, key=lambda pair: (pair[0].speaker, pair[0].id.rpartition("-")[0])):
            members, frames = zip(*group, strict=True)
            if sum(frames) > min_frames:
                chapters.append((start, sum(frames), self.speakers.index(members[0].speaker)))
            start += sum(frames)
        if not chapters:
            seconds = min_frames * HOP / RATE
            raise UnlearnbenchError(f"No speaker has over {seconds:g} s of training speech in one chapter.")
        self._starts, self._lengths, self.chapter_speakers = torch.tensor(chapters, device=device).T

    def waveforms(self) -> tuple[Tensor, ...]:
        return self.samples.split([frames * HOP for frames in self.frames])

    def draw_chapters(self, count: int) -> Tensor:
        return torch.multinomial(self._lengths.float(), count, replacement=True)

    def draw_starts(self, chapters: Tensor, frames: int) -> Tensor:
        share = torch.rand(len(chapters), device=chapters.device)
        return self._starts[chapters] + (share * (self._lengths[chapters] - frames)).long()

    def crop(self, starts: Tensor, frames: int) -> Tensor:
        return self.samples.unfold(0, frames * HOP, HOP)[starts].float()
