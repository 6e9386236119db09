"""Judges. Each takes 1-D waveforms at `JUDGE_RATE`, and a clip's result never depends on its neighbours."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from unlearnbench.audio import Audio
from unlearnbench.contracts.plugin import Plugin, Settings

JUDGE_RATE = 16_000


def judge_input(audio: Audio) -> Tensor:
    return torch.from_numpy(audio.at(JUDGE_RATE).samples)


class Judge[S: Settings](Plugin[S], ABC):
    """Clips reach a judge finite, not silent, and at least half a second long."""

    @property
    @abstractmethod
    def label(self) -> str:
        """The name in tables, such as `whisper-base`. It is asked for after `weight_files`."""


class SpeakerJudge[S: Settings](Judge[S]):
    @abstractmethod
    def embed(self, clips: Sequence[Tensor]) -> Tensor:
        """Speaker embeddings (clips, size), not normalised."""


class Recogniser[S: Settings](Judge[S]):
    @abstractmethod
    def transcribe(self, clips: Sequence[Tensor]) -> list[str]: ...


class QualityJudge[S: Settings](Judge[S]):
    @abstractmethod
    def score(self, clips: Sequence[Tensor]) -> Tensor:
        """Mean opinion scores (clips,), from 1 to 5."""


class FeatureJudge[S: Settings](Judge[S]):
    @abstractmethod
    def describe(self, clips: Sequence[Tensor]) -> Tensor:
        """Vectors (clips, size) whose distribution is compared with that of real speech."""


def map_unpadded(network: Callable[[Tensor], Tensor], clips: Sequence[Tensor], device: str) -> Tensor:
    """Apply `network` to batches of equally long clips, because padding would change its results."""
    by_length = defaultdict(list)
    for index, clip in enumerate(clips):
        by_length[len(clip)].append(index)
    results: dict[int, Tensor] = {}
    for indices in by_length.values():
        batch = torch.stack([clips[index].to(device) for index in indices])
        results.update(zip(indices, network(batch), strict=True))
    return torch.stack([results[index] for index in range(len(clips))])
