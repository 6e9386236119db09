"""Distill-MOS (Stahl and Gamper, 2025), from its makers' package, which holds the weights."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import distillmos.sqa
import torch
from torch import Tensor, nn

from unlearnbench.contracts.judge import QualityJudge
from unlearnbench.contracts.plugin import Precision, Settings
from unlearnbench.devices import computing_in
from unlearnbench.weights import frozen_network
from unlearnbench_plugins.judges.batching import map_clips
from unlearnbench_plugins.judges.loading import read_state

_SAMPLES_PER_FRAME = 320
_REACH_FRAMES = 4
"""A frame of the front end depends on samples less than this many frames away, on either side."""


class _SkipPadding(nn.Module):
    """The package pads each clip to 7.68 s. Its front end gives a constant there, so compute that once."""

    def __init__(self, front_end: nn.Module, precision: Precision) -> None:
        super().__init__()
        self.front_end, self.precision = front_end, precision

    def forward(self, windows: Tensor) -> Tensor:
        """(windows, samples) to (windows, features, frames), one at a time: the activations are large."""
        with computing_in(self.precision, str(windows.device)):
            return torch.cat([self._features(window) for window in windows]).float()

    def _features(self, window: Tensor) -> Tensor:
        frames = len(window) // _SAMPLES_PER_FRAME
        end = max(window.nonzero()[-1:, 0].tolist(), default=0) + 1
        # The first frame that sees only zeros. The frames after it are needed too: they see the edge.
        constant = math.ceil(end / _SAMPLES_PER_FRAME) + _REACH_FRAMES
        kept = constant + _REACH_FRAMES
        if kept >= frames:
            return self.front_end(window[None])
        features = self.front_end(window[None, : kept * _SAMPLES_PER_FRAME])
        skipped = features[..., constant, None].expand(-1, -1, frames - kept)
        return torch.cat([features[..., :constant], skipped, features[..., constant:]], dim=-1)


class DistillMosSettings(Settings):
    precision: Precision = "fp32"
    """Of the convolutions, which are most of the work."""


class DistillMos(QualityJudge[DistillMosSettings]):
    settings_type = DistillMosSettings

    @property
    def label(self) -> str:
        return "distill-mos"

    def weight_files(self) -> Sequence[Path]:
        return [Path(distillmos.sqa.DEFAULT_WEIGHTS_CHKPT)]

    @cached_property
    def network(self) -> nn.Module:
        (file,) = self.weight_files()
        # The package's own loading prints to standard output.
        network = frozen_network(
            lambda: distillmos.ConvTransformerSQAModel(load_weights=False),
            read_state(file),
            file,
            self.device,
        )
        network.cnn = _SkipPadding(network.cnn.to(memory_format=torch.channels_last), self.settings.precision)
        return network

    def score(self, clips: Sequence[Tensor]) -> Tensor:
        return map_clips(self.network, clips, self.device)[:, 0]
