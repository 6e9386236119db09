"""More voices than the corpus has: pitch, formants and tone colour are moved apart in the spectrum."""

import math

import torch
from torch import Tensor

from unlearnbench_plugins.backbones.pocket.sound import BINS

# Cosines across the spectrum that make its envelope: too few to follow the harmonics of a high voice.
_ENVELOPE_TERMS = 30


class VoiceChange:
    """One random change a row, applied alike to a prompt and to its target."""

    def __init__(self, rows: int, device: torch.device) -> None:
        size, pitch, formants = 2 * torch.rand(3, rows, 1, device=device) - 1
        self._pitch = (0.2 * size + 0.2 * pitch).exp()
        self._formants = (0.12 * size + 0.08 * formants).exp()
        self._place = (torch.arange(BINS, device=device) + 0.5) / BINS
        orders = torch.arange(_ENVELOPE_TERMS, device=device)[:, None]
        self._cosines = (math.pi * orders * self._place).cos() * ((1 + (orders > 0)) / BINS).sqrt()
        waves = (math.pi * orders[1:7] * self._place.sqrt()).cos()
        self._colour = 0.14 * torch.randn(rows, len(waves), device=device) @ waves

    def __call__(self, magnitude: Tensor) -> Tensor:
        """`magnitude` is (rows, frames, BINS)."""
        level = (magnitude + 1e-4).log()
        envelope = level @ self._cosines.T @ self._cosines
        moved = self._stretched(envelope, self._formants) + self._stretched(level - envelope, self._pitch)
        return (moved + self._colour[:, None]).exp()

    def _stretched(self, level: Tensor, factor: Tensor) -> Tensor:
        """Scale frequencies by `factor` up to a knee; the rest of the band takes up the difference."""
        bins = torch.arange(BINS, device=level.device)
        top = BINS - 1
        knee = 0.7 * top * factor.clamp(max=1)
        above = knee / factor + (bins - knee) * (top - knee / factor) / (top - knee)
        source = torch.where(bins < knee, bins / factor, above)[:, None]
        lower = source.long().clamp(max=top - 1)
        below, over = (level.gather(2, (lower + step).expand_as(level)) for step in (0, 1))
        return torch.lerp(below, over, source - lower)
