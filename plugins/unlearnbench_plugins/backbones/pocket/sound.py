"""Waveform to log-mel frames, and back by Griffin-Lim."""

import math

import torch
import torchaudio
from torch import Tensor, nn
from torch.nn import functional

RATE = 16_000
FFT, WINDOW, HOP = 1024, 800, 200
BINS = FFT // 2 + 1
# Griffin-Lim needs resolved harmonics: with 80 bands it sounds clearly worse.
MELS = 112
LEVEL_RMS = 0.05
_FLOOR = 1e-3
_MOMENTUM = 0.495
_UNMIXING_ROUNDS = 8


def levelled(waveform: Tensor) -> Tensor:
    return waveform * (LEVEL_RMS / waveform.std(dim=-1, keepdim=True).clamp_min(1e-6))


def power_of(spectrum: Tensor) -> Tensor:
    """Written out, because the complex `abs` is several times slower on a CPU."""
    return spectrum.real.square() + spectrum.imag.square()


def sharpened(mel: Tensor, amount: float) -> Tensor:
    """Deepen the valleys between harmonics, which a few solver steps leave blurred."""
    return mel + amount * (mel - functional.avg_pool1d(mel, 5, 1, 2, count_include_pad=False))


class Sound(nn.Module):
    window: Tensor
    to_mel: Tensor
    from_mel: Tensor

    def __init__(self) -> None:
        super().__init__()
        bands = torchaudio.functional.melscale_fbanks(BINS, 0, RATE / 2, MELS, RATE)
        self.register_buffer("window", torch.hann_window(WINDOW), persistent=False)
        self.register_buffer("to_mel", bands / bands.sum(0), persistent=False)
        self.register_buffer("from_mel", (bands / bands.sum(1, True).clamp_min(1e-6)).T, persistent=False)

    def spectrum(self, waveform: Tensor) -> Tensor:
        """Complex frames (..., frames, BINS)."""
        return torch.stft(waveform, FFT, HOP, WINDOW, self.window, return_complex=True).mT

    def mel_of(self, magnitude: Tensor) -> Tensor:
        return (magnitude @ self.to_mel).clamp_min(_FLOOR).log()

    def mel(self, waveform: Tensor) -> Tensor:
        return self.mel_of(power_of(self.spectrum(waveform)).sqrt())

    def invert(self, mel: Tensor, seed: int, rounds: int) -> Tensor:
        """Fast Griffin-Lim (Perraudin et al., 2013) on (rows, frames, MELS); rows start from one phase."""
        bands = mel.clamp(math.log(_FLOOR), 8).exp()
        magnitude = bands @ self.from_mel
        for _ in range(_UNMIXING_ROUNDS):
            magnitude = magnitude * ((bands / (magnitude @ self.to_mel + 1e-8)) @ self.from_mel)
        angle = 2 * math.pi * torch.rand(magnitude.shape[1:], generator=torch.Generator().manual_seed(seed))
        estimate = torch.polar(magnitude, angle.to(mel.device).expand_as(magnitude))
        previous = torch.zeros_like(estimate)
        for _ in range(rounds):
            rebuilt = self.spectrum(self._waveform(estimate))
            pushed = rebuilt.sub(previous, alpha=_MOMENTUM)
            estimate, previous = pushed * (magnitude * (power_of(pushed) + 1e-20).rsqrt()), rebuilt
        return self._waveform(estimate)

    def _waveform(self, spectrum: Tensor) -> Tensor:
        return torch.istft(spectrum.mT, FFT, HOP, WINDOW, self.window)
