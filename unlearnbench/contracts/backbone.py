"""A backbone: a flow-matching text-to-speech model, cut where methods act on it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import Checkpoint
from unlearnbench.contracts.plugin import Plugin, Precision, Settings
from unlearnbench.corpus import Utterance
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.progress import Progress


@dataclass(frozen=True)
class Prompt:
    """The voice to clone, and exactly the words that it says if they are known."""

    audio: Audio
    transcript: str | None = None
    speaker: str | None = None
    """Given only to a method that declares itself an oracle."""


@dataclass(frozen=True)
class Conditioning:
    """Everything computed before the flow decoder, for one prompt and text. Tensors have no batch axis."""

    frames: int
    """The length of the decoder's sequence, prompt frames included."""
    tensors: Mapping[str, Tensor]
    prompt_frames: int = 0


@dataclass(frozen=True)
class Solver:
    """Euler steps between `times`, from 0 (noise) to 1, along `(1 + guidance) v_cond - guidance v_uncond`."""

    times: tuple[float, ...]
    guidance: float
    guided_until: float = 1.0
    """Steps that start at this time or later follow `v_cond` alone."""


@dataclass(frozen=True)
class Example:
    """A training pair: `target` is (frames, channels), and the loss covers the frames after the prompt."""

    conditioning: Conditioning
    target: Tensor


@dataclass(frozen=True)
class Training:
    """How to run a backbone's recipe. With no `steps`, as long as for the backbone's own weights."""

    steps: int | None
    precision: Precision
    seed: int
    checkpoint: Checkpoint
    progress: Progress


class Backbone[S: Settings](Plugin[S], ABC):
    licence: ClassVar[str]
    default_benchmark: ClassVar[str] = "quick"
    needs_transcript: ClassVar[bool] = False
    why_no_examples: ClassVar[str] = "it does not implement `example`"
    sample_rate: int
    channels: int
    """The width of one frame of the flow's state."""

    @property
    @abstractmethod
    def solver(self) -> Solver: ...

    @abstractmethod
    def blocks(self) -> Mapping[str, nn.Module]:
        """The decoder's blocks in order. Each maps its first argument (rows, frames, width) to that shape."""

    def feed_forwards(self) -> Sequence[nn.Module]:
        """For each block, the feed-forward layer whose output (rows, frames, width) joins the stream."""
        raise UnlearnbenchError(f"{type(self).__name__} does not name its feed-forward layers.")

    @property
    def decoder(self) -> nn.Module:
        """What a fine-tuning method changes: all that `velocity` runs, or failing that the blocks."""
        return nn.ModuleList(self.blocks().values())

    @abstractmethod
    def condition(self, prompt: Prompt | None, text: str, seed: int) -> Conditioning:
        """Run every stage before the flow decoder. With no prompt, speak in nobody's voice in particular."""

    @abstractmethod
    def velocity(self, state: Tensor, time: Tensor, conditioning: Conditioning, keep: Tensor) -> Tensor:
        """The flow's velocity at `state` (rows, frames, channels) and `time` (rows,).

        All rows share `conditioning`; where `keep` (rows,) is false, the row is the unconditional one.
        """

    @abstractmethod
    def vocode(self, state: Tensor, conditioning: Conditioning, seed: int) -> Tensor:
        """Turn final states (rows, frames, channels) into waveforms (rows, samples), less the prompt.

        A row's waveform must not depend on the other rows.
        """

    def noise(self, conditioning: Conditioning, seed: int) -> Tensor:
        """The flow's start (frames, channels), drawn on the CPU so that every device gets the same."""
        generator = torch.Generator().manual_seed(seed)
        return torch.randn(conditioning.frames, self.channels, generator=generator).to(self.device)

    def example(self, prompt: Prompt | None, speech: Audio, text: str, seed: int) -> Example:
        """The pair that teaches the decoder to answer `prompt` and `text` with `speech`."""
        raise UnlearnbenchError(
            f"{type(self).__name__} cannot make training examples: {self.why_no_examples}."
        )

    @property
    def has_examples(self) -> bool:
        return type(self).example is not Backbone.example

    def unprompted_example(self, prompt: Prompt, text: str, seed: int) -> Example | None:
        """The conditioning of `prompt` with the unprompted speech as its target, if there is a direct way."""
        return None

    def train_anew(self, speech: Sequence[Utterance], training: Training) -> Mapping[str, Tensor]:
        """Weights for `holding`, from scratch, that owe nothing to any other speech."""
        raise UnlearnbenchError(f"{type(self).__name__} has no training recipe.")

    def holding(self, tensors: Mapping[str, Tensor]) -> Self:
        """A twin with the weights that `train_anew` gave."""
        raise UnlearnbenchError(f"{type(self).__name__} has no training recipe.")

    def speaker_embedding(self, audio: Audio) -> Tensor | None:
        """The backbone's own speaker-verification vector, if it has one."""
        return None

    def known_speakers(self) -> frozenset[str]:
        """For a closed-set model, the speakers that it was trained on."""
        return frozenset()

    def voices(self) -> tuple[str, ...]:
        """Built-in voices, from which a benchmark can make a corpus."""
        return ()

    def condition_voice(self, voice: str, text: str, seed: int) -> Conditioning:
        """As `condition`, with one of `voices` in place of a prompt."""
        raise UnlearnbenchError(f"{type(self).__name__} has no built-in voices.")
