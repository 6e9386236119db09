"""The log-mel spectrogram of HiFi-GAN, which both models use at several settings."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F
from torchaudio.functional import melscale_fbanks


@dataclass(frozen=True)
class LogMel:
    rate: int
    bins: int
    fft: int
    window: int
    hop: int
    top_hz: int = 8000

    def __call__(self, samples: Tensor) -> Tensor:
        """(samples,) on the CPU to (samples // hop, bins)."""
        margin = (self.fft - self.hop) // 2
        padded = F.pad(samples[None], (margin, margin), mode="reflect")[0]
        window = torch.hann_window(self.window)
        spectrum = torch.stft(
            padded, self.fft, self.hop, self.window, window, center=False, return_complex=True
        )
        magnitude = (spectrum.real.square() + spectrum.imag.square() + 1e-9).sqrt()
        filters = melscale_fbanks(len(spectrum), 0, self.top_hz, self.bins, self.rate, "slaney", "slaney")
        return (magnitude.T @ filters).clamp(min=1e-5).log()
