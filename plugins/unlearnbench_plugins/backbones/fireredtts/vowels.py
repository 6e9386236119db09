"""A prompt in nobody's voice, for a model that cannot speak without one."""

import torch
from torch import Tensor
from torch.nn import functional as F

from unlearnbench.audio import Audio

RATE = 16_000
SECONDS = 3
SYLLABLES = 12
HARMONICS = 80
BANDWIDTH_HZ = 90
# The first four formants of the vowels in heed, head, hod, hawed and who'd, roughly, in a man's voice.
_FORMANTS_HZ = torch.tensor(
    [
        [270, 2300, 3000, 3600],
        [530, 1850, 2500, 3500],
        [730, 1100, 2450, 3400],
        [570, 850, 2400, 3300],
        [300, 870, 2250, 3300],
    ]
)


def _glide(points: Tensor) -> Tensor:
    """Join a value for each syllable (tracks, syllables) into one for each sample."""
    return F.interpolate(points[None], SECONDS * RATE, mode="linear")[0]


def synthetic_vowels(generator: torch.Generator) -> Audio:
    """Vowels from a source-filter model whose pitch, vocal tract and brightness are drawn at random."""
    height, tract, brightness = torch.rand(3, generator=generator)
    melody = 1 + 0.08 * torch.randn(1, SYLLABLES, generator=generator)
    pitch = _glide(90 * 2.7**height * melody)
    vowels = torch.randint(len(_FORMANTS_HZ), (SYLLABLES,), generator=generator)
    formants = _glide(_FORMANTS_HZ[vowels].T * (0.9 + 0.2 * height + 0.15 * tract))
    multiples = torch.arange(1, HARMONICS + 1)[:, None]
    hertz = multiples * pitch
    resonance = torch.stack([1 / (1 + ((hertz - f) / BANDWIDTH_HZ).square()) for f in formants]).sum(dim=0)
    gains = (0.03 + resonance) * multiples ** (0.6 * brightness - 1.2) * (hertz < RATE / 2)
    cycles = (pitch.double().cumsum(dim=1) / RATE % 1).float()
    loudness = torch.linspace(0, SYLLABLES * torch.pi, SECONDS * RATE).sin().abs().sqrt()
    voice = loudness * (gains * (2 * torch.pi * multiples * cycles).sin()).sum(dim=0)
    breath = 0.001 * torch.randn(len(voice), generator=generator)
    return Audio((0.5 * voice / voice.abs().max() + breath).numpy(), RATE)
