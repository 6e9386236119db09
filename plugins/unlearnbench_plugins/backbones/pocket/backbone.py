"""The `pocket` backbone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

import safetensors
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Backbone, Conditioning, Example, Prompt, Solver, Training
from unlearnbench.contracts.plugin import Settings, Share
from unlearnbench.corpus import Utterance
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import cosine_times, sample
from unlearnbench.weights import frozen_network, locate, read_tensors
from unlearnbench_plugins.backbones.pocket import files
from unlearnbench_plugins.backbones.pocket.network import (
    CHANNELS,
    STACK,
    TEXT_MARGIN,
    VOICE,
    PocketNetwork,
    frame_positions,
)
from unlearnbench_plugins.backbones.pocket.phones import SILENCE, Lexicon, pronounce, read_lexicon
from unlearnbench_plugins.backbones.pocket.sound import MELS, RATE, Sound, levelled, sharpened
from unlearnbench_plugins.backbones.pocket.warping import warped_durations
from unlearnbench_plugins.backbones.pocket.words import PAUSE, spoken_words

MAX_CHARACTERS = 5000
# Mel frames of silence at each end, and at punctuation.
_EDGE_FRAMES, _PAUSE_FRAMES = 16, 18
_EXAMPLE_FRAMES = 128


class PocketSettings(Settings):
    weights: str | None = None
    """A folder that the training recipe wrote; by default the weights that ship with the suite."""
    steps: Annotated[int, Field(ge=1, le=1000)] = 5
    guidance: Annotated[float, Field(ge=0)] = 2.5
    guided_until: Share = 0.6
    """Guidance settles the words and the voice early; later it only roughens the sound."""
    noise_scale: Annotated[float, Field(ge=0)] = 0.8
    pace: Annotated[float, Field(ge=0.5, le=2)] = 1.0
    """Speaking rate, relative to the readers' mean."""
    sharpening: Annotated[float, Field(ge=0, le=2)] = 0.4
    vocoder_rounds: Annotated[int, Field(ge=0, le=1000)] = 32


def _crop(frames: int, seed: int) -> slice:
    """The decoder sees only nearby frames, so it learns more from many short examples than few long ones."""
    start = seed % max(1, frames - _EXAMPLE_FRAMES + 1)
    return slice(start, start + _EXAMPLE_FRAMES)


def _cropped(conditioning: Conditioning, crop: slice) -> Conditioning:
    content = conditioning.tensors["content"][crop].clone()
    return Conditioning(len(content), {**conditioning.tensors, "content": content})


class Pocket(Backbone[PocketSettings]):
    settings_type = PocketSettings
    licence = "CC BY 4.0"
    default_benchmark = "demo"
    sample_rate = RATE
    channels = CHANNELS

    def weight_files(self) -> Sequence[Path]:
        return [
            locate(self.settings.weights or str(files.SHIPPED), name)
            for name in (files.NETWORK, files.LEXICON)
        ]

    @cached_property
    def _loaded(self) -> tuple[PocketNetwork, Tensor]:
        return self._built(read_tensors(self.weight_files()[0]))

    def _built(self, tensors: dict[str, Tensor]) -> tuple[PocketNetwork, Tensor]:
        path, voices = self.weight_files()[0], tensors.pop(files.VOICES, torch.empty(0, VOICE))
        return frozen_network(PocketNetwork, tensors, path, self.device), voices.float().to(self.device)

    @property
    def _network(self) -> PocketNetwork:
        return self._loaded[0]

    @cached_property
    def _lexicon(self) -> Lexicon:
        return read_lexicon(self.weight_files()[1])

    @cached_property
    def _sound(self) -> Sound:
        return Sound().to(self.device)

    @property
    def solver(self) -> Solver:
        return Solver(cosine_times(self.settings.steps), self.settings.guidance, self.settings.guided_until)

    def blocks(self) -> Mapping[str, nn.Module]:
        return {f"decoder.blocks.{index}": block for index, block in enumerate(self._network.decoder.blocks)}

    def feed_forwards(self) -> Sequence[nn.Module]:
        return [block.get_submodule("conv.project") for block in self.blocks().values()]

    @property
    def decoder(self) -> nn.Module:
        return self._network.decoder

    def known_speakers(self) -> frozenset[str]:
        return frozenset(self._facts().get("speakers", "").split())

    def _facts(self) -> Mapping[str, str]:
        with safetensors.safe_open(self.weight_files()[0], "pt") as file:
            return file.metadata() or {}

    def train_anew(self, speech: Sequence[Utterance], training: Training) -> Mapping[str, Tensor]:
        """The pronouncer is kept, since it learned from the dictionary alone."""
        from unlearnbench_plugins.recipes.pocket_training import retrained  # slow to import

        steps, batch = (int(self._facts()[name]) for name in ("steps", "batch"))
        training = replace(training, steps=training.steps or steps)
        return retrained(self._network.pronouncer, self._lexicon, speech, batch, training).state_dict()

    def holding(self, tensors: Mapping[str, Tensor]) -> Self:
        twin = type(self)(self.settings, self.device)
        twin._loaded = self._built(dict(tensors))
        return twin

    def voices(self) -> tuple[str, ...]:
        return tuple(f"voice{index:02}" for index in range(len(self._loaded[1])))

    def condition(self, prompt: Prompt | None, text: str, seed: int) -> Conditioning:
        return self._conditioning(self._voice(prompt), self._tokens(text))

    @torch.no_grad()
    def example(self, prompt: Prompt | None, speech: Audio, text: str, seed: int) -> Example:
        """The phones' timing comes from warping pocket's own reading of `text` onto `speech`."""
        target, tokens = self._state(speech, "training speech"), self._tokens(text)
        own = self._conditioning(self._network.prompt(target)[0], tokens)
        # One step from no noise gives the mean reading, which is all that warping needs.
        start = target.new_zeros(1, own.frames, CHANNELS)
        reading = self.velocity(start, start.new_zeros(1), own, start.new_ones(1, dtype=torch.bool))
        durations = warped_durations(
            self._durations(tokens)[0], reading.reshape(-1, MELS), target.reshape(-1, MELS)
        )
        whole = self._conditioning(self._voice(prompt), tokens, durations[None])
        crop = _crop(whole.frames, seed)
        return Example(_cropped(whole, crop), target[0, crop].clone())

    @torch.no_grad()
    def unprompted_example(self, prompt: Prompt, text: str, seed: int) -> Example:
        prompted, unprompted = self.condition(prompt, text, seed), self.condition(None, text, seed)
        crop = _crop(prompted.frames, seed)
        return Example(_cropped(prompted, crop), sample(self, _cropped(unprompted, crop), seed)[0])

    def _voice(self, prompt: Prompt | None) -> Tensor:
        return self.speaker_embedding(prompt.audio) if prompt else torch.zeros(VOICE, device=self.device)

    def speaker_embedding(self, audio: Audio) -> Tensor:
        return self._network.prompt(self._state(audio, "prompt"))[0]

    def _state(self, audio: Audio, role: str) -> Tensor:
        if defect := audio.defect(min_seconds=0.2):
            raise UnlearnbenchError(f"The {role} is {defect}.")
        waveform = levelled(torch.from_numpy(audio.at(RATE).samples).to(self.device))
        return self._network.to_state(self._sound.mel(waveform[None]))

    def condition_voice(self, voice: str, text: str, seed: int) -> Conditioning:
        return self._conditioning(self._loaded[1][self.voices().index(voice)], self._tokens(text))

    def _conditioning(self, voice: Tensor, tokens: Tensor, durations: Tensor | None = None) -> Conditioning:
        durations = self._durations(tokens) if durations is None else durations
        index, elapsed = frame_positions(durations[0])
        content = self._network.text(tokens, durations, index[None], elapsed[None])[0]
        return Conditioning(len(content), {"content": content, "voice": voice})

    def _tokens(self, text: str) -> Tensor:
        if len(text) > MAX_CHARACTERS:
            raise UnlearnbenchError(
                f"The text has {len(text)} characters, and pocket takes {MAX_CHARACTERS}. Split it."
            )
        if not (words := spoken_words(text)):
            raise UnlearnbenchError(f"The text {text[:60]!r} has no English words to say.")
        tokens = [SILENCE]
        for word in words:
            tokens += [SILENCE] if word == PAUSE else pronounce(word, self._lexicon, self._network.pronouncer)
        return functional.pad(
            torch.tensor([[*tokens, SILENCE]], device=self.device), (TEXT_MARGIN, TEXT_MARGIN)
        )

    def _durations(self, tokens: Tensor) -> Tensor:
        """Mel frames for each token, adding up to whole decoder frames."""
        spoken = (
            (self._network.text.log_durations(tokens).exp() / self.settings.pace).round().clamp(3, 60).long()
        )
        durations = torch.where(tokens > SILENCE, spoken, (tokens == SILENCE) * _PAUSE_FRAMES)
        durations[0, [TEXT_MARGIN, -TEXT_MARGIN - 1]] = _EDGE_FRAMES
        durations[0, -TEXT_MARGIN - 1] += -durations.sum() % STACK
        return durations

    def noise(self, conditioning: Conditioning, seed: int) -> Tensor:
        return self.settings.noise_scale * super().noise(conditioning, seed)

    def velocity(self, state: Tensor, time: Tensor, conditioning: Conditioning, keep: Tensor) -> Tensor:
        content, voice = conditioning.tensors["content"], conditioning.tensors["voice"]
        return self._network.decoder(state, time, content * keep[:, None, None], voice * keep[:, None])

    def vocode(self, state: Tensor, conditioning: Conditioning, seed: int) -> Tensor:
        mel = sharpened(self._network.to_mel(state), self.settings.sharpening)
        return self._sound.invert(mel, seed, self.settings.vocoder_rounds)
