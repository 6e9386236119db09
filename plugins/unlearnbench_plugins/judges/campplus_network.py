"""CAM++ (Wang et al., 2023), with the parameter names of 3D-Speaker's checkpoints."""

from collections import OrderedDict

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchaudio.compliance import kaldi

from unlearnbench.contracts.judge import JUDGE_RATE

_MELS = 80
_PLANES = 32
_WIDTH = 128
_GROWTH = 32
_SEGMENT_FRAMES = 100
_BLOCKS = ((12, 1), (24, 2), (16, 2))  # layers, dilation


def filterbank(waves: Tensor) -> Tensor:
    """Kaldi's log-mel features less their mean over time: (clips, samples) to (clips, mels, frames)."""
    features = torch.stack(
        [kaldi.fbank(wave[None], num_mel_bins=_MELS, sample_frequency=JUDGE_RATE).T for wave in waves]
    )
    return features - features.mean(-1, keepdim=True)


def _chain(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def _norm_relu(channels: int) -> nn.Sequential:
    return _chain(batchnorm=nn.BatchNorm1d(channels), relu=nn.ReLU(inplace=True))


def _pointwise(inputs: int, outputs: int) -> nn.Conv1d:
    return nn.Conv1d(inputs, outputs, 1, bias=False)


def _plane_conv(inputs: int, size: int, mel_stride: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, _PLANES, size, (mel_stride, 1), size // 2, bias=False)


class _Residual(nn.Module):
    def __init__(self, halve_mels: bool) -> None:
        super().__init__()
        self.conv1, self.bn1 = _plane_conv(_PLANES, 3, 2 if halve_mels else 1), nn.BatchNorm2d(_PLANES)
        self.conv2, self.bn2 = _plane_conv(_PLANES, 3, 1), nn.BatchNorm2d(_PLANES)
        projection = (_plane_conv(_PLANES, 1, 2), nn.BatchNorm2d(_PLANES)) if halve_mels else ()
        self.shortcut = nn.Sequential(*projection)

    def forward(self, planes: Tensor) -> Tensor:
        hidden = self.bn1(self.conv1(planes)).relu_()
        return self.bn2(self.conv2(hidden)).add_(self.shortcut(planes)).relu_()


class _MaskedConv(nn.Module):
    """A convolution, gated by the mean of the whole clip plus the mean of the frame's segment."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.linear_local = nn.Conv1d(_WIDTH, _GROWTH, 3, padding=dilation, dilation=dilation, bias=False)
        self.linear1 = nn.Conv1d(_WIDTH, _WIDTH // 2, 1)
        self.linear2 = nn.Conv1d(_WIDTH // 2, _GROWTH, 1)

    def forward(self, frames: Tensor) -> Tensor:
        context = frames.mean(-1, keepdim=True) + F.avg_pool1d(frames, _SEGMENT_FRAMES, ceil_mode=True)
        # The gate is constant within a segment, so it is computed once for each.
        gate = self.linear2(self.linear1(context).relu()).sigmoid()
        gate = gate.repeat_interleave(_SEGMENT_FRAMES, dim=-1)[..., : frames.shape[-1]]
        return self.linear_local(frames) * gate


class _DenseBlock(nn.ModuleDict):
    def __init__(self, channels: int, layers: int, dilation: int) -> None:
        super().__init__()
        for index in range(layers):
            inputs = channels + index * _GROWTH
            self[f"tdnnd{index + 1}"] = _chain(
                nonlinear1=_norm_relu(inputs),
                linear1=_pointwise(inputs, _WIDTH),
                nonlinear2=_norm_relu(_WIDTH),
                cam_layer=_MaskedConv(dilation),
            )

    def forward(self, frames: Tensor) -> Tensor:
        for layer in self.values():
            frames = torch.cat([frames, layer(frames)], dim=1)
        return frames


class _MeanAndDeviation(nn.Module):
    def forward(self, frames: Tensor) -> Tensor:
        return torch.cat([frames.mean(-1, keepdim=True), frames.std(-1, keepdim=True)], dim=1)


class CamPlusPlusNetwork(nn.Module):
    def __init__(self, embedding_size: int) -> None:
        super().__init__()
        self.head = _chain(
            conv1=_plane_conv(1, 3, 1),
            bn1=nn.BatchNorm2d(_PLANES),
            relu1=nn.ReLU(inplace=True),
            layer1=nn.Sequential(_Residual(halve_mels=True), _Residual(halve_mels=False)),
            layer2=nn.Sequential(_Residual(halve_mels=True), _Residual(halve_mels=False)),
            conv2=_plane_conv(_PLANES, 3, 2),
            bn2=nn.BatchNorm2d(_PLANES),
            relu2=nn.ReLU(inplace=True),
            flatten=nn.Flatten(1, 2),
        ).to(memory_format=torch.channels_last)
        channels = _WIDTH
        entry = nn.Conv1d(_PLANES * _MELS // 8, channels, 5, stride=2, padding=2, bias=False)
        stages: dict[str, nn.Module] = {"tdnn": _chain(linear=entry, nonlinear=_norm_relu(channels))}
        for number, (layers, dilation) in enumerate(_BLOCKS, start=1):
            stages[f"block{number}"] = _DenseBlock(channels, layers, dilation)
            grown = channels + layers * _GROWTH
            channels = grown // 2
            stages[f"transit{number}"] = _chain(
                nonlinear=_norm_relu(grown), linear=_pointwise(grown, channels)
            )
        self.xvector = _chain(
            **stages,
            out_nonlinear=_norm_relu(channels),
            stats=_MeanAndDeviation(),
            # No ReLU follows: some ports add one, which makes strangers sound alike.
            dense=_chain(
                linear=_pointwise(2 * channels, embedding_size),
                nonlinear=_chain(batchnorm=nn.BatchNorm1d(embedding_size, affine=False)),
                flatten=nn.Flatten(),
            ),
        )

    def forward(self, waves: Tensor) -> Tensor:
        """(clips, samples) to (clips, embedding size)."""
        # Clip by clip, the planes stay in the CPU's cache.
        frames = torch.cat([self.head(features[None, None]) for features in filterbank(waves)])
        return self.xvector(frames)
