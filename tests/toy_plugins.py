"""A world small enough for quick tests, as real plugins. A voice is the loudness of twelve tones."""

import math
import os
import signal
from collections import Counter
from functools import cached_property
from pathlib import Path

import torch
from torch import nn

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Backbone, Conditioning, Example, Solver
from unlearnbench.contracts.judge import FeatureJudge, QualityJudge, Recogniser, SpeakerJudge
from unlearnbench.contracts.method import Fitted, Method, System
from unlearnbench.contracts.metric import Metric, Observation, Series
from unlearnbench.contracts.plugin import Settings
from unlearnbench.flow import synthesise
from unlearnbench.hooks import Entry, hookimpl

RATE, TONES, TEXT = 16_000, 12, "HELLO THERE MY FRIEND"
_PHASES = 2 * math.pi * 200 * torch.arange(1, TONES + 1)[:, None] * torch.arange(RATE) / RATE
CALLS = Counter()


def count(name):
    """Also the place where a test has the process killed, as in TOY_KILL=vocode:30."""
    CALLS[name] += 1
    if os.environ.get("TOY_KILL") == f"{name}:{CALLS[name]}":
        os.kill(os.getpid(), signal.SIGKILL)


def sound(voices):
    return 0.01 * (0.5 * voices).exp() @ _PHASES.sin().to(voices.device)


def voice_of(waveform):
    phases = _PHASES[:, : len(waveform)]
    waveform = waveform[: phases.shape[1]].cpu()
    levels = torch.hypot(phases.sin() @ waveform, phases.cos() @ waveform).clamp_min(1e-6).log()
    return 2 * (levels - levels.mean())


def _is_tonal(waveform):
    return waveform.diff().var() < 1.5 * waveform.var()  # white noise gives 2


class _Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.eye(TONES) / 2, requires_grad=False)
        self.ff = nn.Identity()

    def forward(self, stream, voice):
        return stream + self.ff((voice @ self.weight).expand_as(stream))


class ToySettings(Settings):
    weights: str | None = None
    """A text file with one number: how much of the prompt's voice is cloned."""
    guidance: float = 0.0
    fading: float = 0.0
    """Makes the activations differ between solver steps."""


class Toy(Backbone):
    settings_type = ToySettings
    licence = "Apache-2.0"
    default_benchmark = "demo"
    sample_rate, channels = RATE, TONES

    def weight_files(self):
        return [Path(self.settings.weights)] if self.settings.weights else []

    @cached_property
    def _blocks(self):
        return {name: _Block().to(self.device) for name in ("first", "second")}

    @property
    def solver(self):
        return Solver((0.0, 0.5, 1.0), self.settings.guidance)

    def blocks(self):
        return self._blocks

    def feed_forwards(self):
        return [block.ff for block in self._blocks.values()]

    def condition(self, prompt, text, seed):
        fidelity = float(self.weight_files()[0].read_text()) if self.settings.weights else 1.0
        voice = voice_of(torch.from_numpy(prompt.audio.at(RATE).samples)) if prompt else torch.zeros(TONES)
        return Conditioning(3, {"voice": fidelity * voice.to(self.device)})

    def example(self, prompt, speech, text, seed):
        voice = voice_of(torch.from_numpy(speech.at(RATE).samples))
        return Example(self.condition(prompt, text, seed), voice.expand(3, -1).to(self.device))

    def noise(self, conditioning, seed):
        return 0.2 * super().noise(conditioning, seed)

    def velocity(self, state, time, conditioning, keep):
        stream = torch.zeros_like(state) + self.settings.fading * time[:, None, None]
        for block in self._blocks.values():
            stream = block(stream, conditioning.tensors["voice"] * keep[:, None, None])
        return stream

    def vocode(self, state, conditioning, seed):
        count("vocode")
        return sound(state.mean(1))


class Tones(SpeakerJudge):
    label = "tones"

    def embed(self, clips):
        count("embed")
        return torch.stack([voice_of(clip) for clip in clips])


class Deaf(SpeakerJudge):
    label = "deaf"

    def embed(self, clips):
        return torch.ones(len(clips), 4)


class Parrot(Recogniser):
    label = "parrot"

    def transcribe(self, clips):
        count("transcribe")
        return ["Hello there, my friend." if _is_tonal(clip) else "" for clip in clips]


class Pitch(FeatureJudge):
    label = "pitch"

    def describe(self, clips):
        return torch.stack([voice_of(clip) for clip in clips])


class Evenness(QualityJudge):
    label = "evenness"

    def score(self, clips):
        return torch.stack([4.5 - 0.1 * voice_of(clip).std() for clip in clips])


class _Broken(System):
    def __init__(self, backbone, fault):
        self.backbone, self.fault = backbone, fault

    def speak(self, prompt, text, seed):
        if self.fault == "crash":
            raise RuntimeError("out of luck")
        samples = synthesise(self.backbone, prompt, text, seed).samples
        return Audio(
            {"silence": samples * 0, "nan": samples * math.nan, "short": samples[:300]}[self.fault], RATE
        )


class BrokenSettings(Settings):
    fault: str = "silence"


class Broken(Method):
    settings_type = BrokenSettings

    def fit(self, task):
        return Fitted(
            {}, {"saw": [c.id for side in (task.forget, task.retain) for own in side.values() for c in own]}
        )

    def load(self, tensors, backbone, judges):
        return _Broken(backbone, self.settings.fault)


class WordCount(Metric):
    def observe(self, evidence):
        clips = [clip for clip in evidence.clips if clip.split == "forget"]
        counts = [Observation(clip.id, clip.speaker, clip.word_errors["parrot"].words) for clip in clips]
        yield Series("words", "forget", "", counts, "none")


@hookimpl
def register_backbones():
    return [Entry("toy", Toy)]


@hookimpl
def register_methods():
    return [Entry("broken", Broken)]


@hookimpl
def register_judges():
    return [Entry(judge.label, judge) for judge in (Tones, Deaf, Parrot, Pitch, Evenness)]


@hookimpl
def register_metrics():
    return [Entry("words", WordCount)]
