"""UniSpeech's speaker verifier (Chen et al., 2022): an ECAPA-TDNN on a weighted sum of WavLM's layers.

The head keeps the checkpoint's parameter names. SpeechBrain's ECAPA pads and splits channels differently.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import WavLMConfig, WavLMModel

_SCALE = 8
_BOTTLENECK = 128
_MERGED_CHANNELS = 1536
_EMBEDDING_SIZE = 256


class _ConvReluNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, outputs, size, padding="same")
        self.bn = nn.BatchNorm1d(outputs)

    def forward(self, frames: Tensor) -> Tensor:
        return self.bn(self.conv(frames).relu())


class _Res2(nn.Module):
    """Each group of channels also sees the result of the one before. The last group passes through."""

    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        width, groups = channels // _SCALE, range(_SCALE - 1)
        self.convs = nn.ModuleList(
            nn.Conv1d(width, width, 3, padding="same", dilation=dilation) for _ in groups
        )
        self.bns = nn.ModuleList(nn.BatchNorm1d(width) for _ in groups)

    def forward(self, frames: Tensor) -> Tensor:
        *groups, untouched = frames.chunk(_SCALE, dim=1)
        results: list[Tensor] = []
        for group, conv, norm in zip(groups, self.convs, self.bns, strict=True):
            results.append(norm(conv(group + results[-1] if results else group).relu()))
        return torch.cat([*results, untouched], dim=1)


class _SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.linear1 = nn.Linear(channels, _BOTTLENECK)
        self.linear2 = nn.Linear(_BOTTLENECK, channels)

    def forward(self, frames: Tensor) -> Tensor:
        return frames * self.linear2(self.linear1(frames.mean(-1)).relu()).sigmoid()[..., None]


class _Block(nn.Sequential):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.Conv1dReluBn1 = _ConvReluNorm(channels, channels)
        self.Res2Conv1dReluBn = _Res2(channels, dilation)
        self.Conv1dReluBn2 = _ConvReluNorm(channels, channels)
        self.SE_Connect = _SqueezeExcite(channels)

    def forward(self, frames: Tensor) -> Tensor:
        return frames + super().forward(frames)


class _AttentivePooling(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear1 = nn.Conv1d(_MERGED_CHANNELS, _BOTTLENECK, 1)
        self.linear2 = nn.Conv1d(_BOTTLENECK, _MERGED_CHANNELS, 1)

    def forward(self, frames: Tensor) -> Tensor:
        attention = self.linear2(self.linear1(frames).tanh()).softmax(-1)
        mean = (attention * frames).sum(-1)
        variance = (attention * frames.square()).sum(-1) - mean.square()
        return torch.cat([mean, variance.clamp(min=1e-9).sqrt()], dim=1)


class WavLMEcapaNetwork(nn.Module):
    def __init__(self, config: WavLMConfig, channels: int) -> None:
        super().__init__()
        self.feature_extract = nn.ModuleDict({"model": WavLMModel(config)})
        self.feature_weight = nn.Parameter(torch.zeros(config.num_hidden_layers + 1))
        self.layer1 = _ConvReluNorm(config.hidden_size, channels, 5)
        self.layer2, self.layer3, self.layer4 = (_Block(channels, dilation) for dilation in (2, 3, 4))
        self.conv = nn.Conv1d(3 * channels, _MERGED_CHANNELS, 1)
        self.pooling = _AttentivePooling()
        self.bn = nn.BatchNorm1d(2 * _MERGED_CHANNELS)
        self.linear = nn.Linear(2 * _MERGED_CHANNELS, _EMBEDDING_SIZE)

    def features(self, waves: Tensor) -> Tensor:
        """(clips, samples) to (clips, width, frames)."""
        output = self.feature_extract["model"](
            F.layer_norm(waves, waves.shape[1:]), output_hidden_states=True
        )
        # Each layer's input, then the output after the final norm, which `hidden_states` lacks.
        states = [*output.hidden_states[:-1], output.last_hidden_state]
        mixed = torch.stack(states, dim=-1) @ self.feature_weight.softmax(0)
        # Upstream adds 1e-6 first, which the norm takes away again.
        return F.instance_norm(mixed.mT)

    def forward(self, waves: Tensor) -> Tensor:
        """(clips, samples) to (clips, 256)."""
        frames, outputs = self.layer1(self.features(waves)), []
        for block in (self.layer2, self.layer3, self.layer4):
            frames = block(frames)
            outputs.append(frames)
        return self.linear(self.bn(self.pooling(self.conv(torch.cat(outputs, dim=1)).relu())))
