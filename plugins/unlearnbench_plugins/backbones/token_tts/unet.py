"""The flow decoder: Matcha-TTS's 1-D U-Net (Mehta et al., 2024), under its parameter names."""

import math
from dataclasses import dataclass
from typing import Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unlearnbench_plugins.backbones.token_tts.loading import Tensors, count

# No tensor's shape shows these two.
HEADS = 8
NORM_GROUPS = 8


@dataclass(frozen=True)
class UNetSize:
    inputs: int
    outputs: int
    width: int
    attention_width: int
    levels: int
    """Stages on the way down, and on the way up. Each but the last halves the frames."""
    middle_stages: int
    blocks_per_stage: int

    @classmethod
    def of(cls, tensors: Tensors) -> Self:
        outputs, width, _ = tensors["final_proj.weight"].shape
        return cls(
            inputs=tensors["time_mlp.linear_1.weight"].shape[1],
            outputs=outputs,
            width=width,
            attention_width=len(tensors["down_blocks.0.1.0.attn1.to_q.weight"]),
            levels=count(tensors, "down_blocks"),
            middle_stages=count(tensors, "mid_blocks"),
            blocks_per_stage=count(tensors, "down_blocks.0.1"),
        )


class CausalConv(nn.Conv1d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(F.pad(x, (self.kernel_size[0] - 1, 0)))


class Transpose(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mT


class Named(nn.Sequential):
    """Layers in sequence, under the names that a checkpoint gives them."""

    def __init__(self, **layers: nn.Module) -> None:
        super().__init__()
        for name, layer in layers.items():
            self.add_module(name, layer)


class SelfAttention(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.to_q = nn.Linear(width, inner, bias=False)
        self.to_k = nn.Linear(width, inner, bias=False)
        self.to_v = nn.Linear(width, inner, bias=False)
        self.to_out = nn.Sequential(nn.Linear(inner, width))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            to(x).unflatten(2, (HEADS, -1)).transpose(1, 2) for to in (self.to_q, self.to_k, self.to_v)
        )
        return self.to_out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


class TransformerBlock(nn.Module):
    """The unit that methods steer. It takes and returns (rows, frames, width)."""

    def __init__(self, width: int, attention_width: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attn1 = SelfAttention(width, attention_width)
        self.norm3 = nn.LayerNorm(width)
        expand = Named(proj=nn.Linear(width, 4 * width), activation=nn.GELU())
        self.ff = Named(net=nn.Sequential(expand, nn.Identity(), nn.Linear(4 * width, width)))

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn1(self.norm1(x))
        return x + self.ff(self.norm3(x))


def _conv(inputs: int, width: int, causal: bool) -> nn.Module:
    return CausalConv(inputs, width, 3) if causal else nn.Conv1d(inputs, width, 3, padding=1)


def _conv_block(inputs: int, width: int, causal: bool) -> nn.Module:
    norm = [Transpose(), nn.LayerNorm(width), Transpose()] if causal else [nn.GroupNorm(NORM_GROUPS, width)]
    return Named(block=nn.Sequential(_conv(inputs, width, causal), *norm, nn.Mish()))


class ResNetBlock(nn.Module):
    def __init__(self, inputs: int, width: int, causal: bool) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Mish(), nn.Linear(4 * width, width))
        self.block1 = _conv_block(inputs, width, causal)
        self.block2 = _conv_block(width, width, causal)
        self.res_conv = nn.Conv1d(inputs, width, 1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        return self.block2(self.block1(x) + self.mlp(time)[:, :, None]) + self.res_conv(x)


class Stage(nn.ModuleList):
    """A ResNet block and transformer blocks; outside the middle, a third member changes the frame rate."""

    def __init__(self, inputs: int, size: UNetSize, causal: bool, *resample: nn.Module) -> None:
        blocks = (TransformerBlock(size.width, size.attention_width) for _ in range(size.blocks_per_stage))
        super().__init__([ResNetBlock(inputs, size.width, causal), nn.Sequential(*blocks), *resample])

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        return self[1](self[0](x, time).mT.contiguous()).mT

    def resample(self, x: Tensor) -> Tensor:
        return self[2](x)


class UNet(nn.Module):
    """Rows are of one length, so there is no mask. `causal` concerns the convolutions; attention is full."""

    def __init__(self, size: UNetSize, causal: bool) -> None:
        super().__init__()
        self.size, width = size, size.width
        self.time_mlp = Named(
            linear_1=nn.Linear(size.inputs, 4 * width),
            activation=nn.SiLU(),
            linear_2=nn.Linear(4 * width, 4 * width),
        )
        halve = [Named(conv=nn.Conv1d(width, width, 3, 2, 1)) for _ in range(size.levels - 1)]
        double = [Named(conv=nn.ConvTranspose1d(width, width, 4, 2, 1)) for _ in range(size.levels - 1)]
        self.down_blocks = nn.ModuleList(
            Stage(width if level else size.inputs, size, causal, resample)
            for level, resample in enumerate([*halve, _conv(width, width, causal)])
        )
        self.mid_blocks = nn.ModuleList(Stage(width, size, causal) for _ in range(size.middle_stages))
        self.up_blocks = nn.ModuleList(
            Stage(2 * width, size, causal, resample) for resample in [*double, _conv(width, width, causal)]
        )
        self.final_block = _conv_block(width, width, causal)
        self.final_proj = nn.Conv1d(width, size.outputs, 1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        """(rows, frames, inputs) at `time` (rows,) to (rows, frames, outputs)."""
        half = self.size.inputs // 2
        frequencies = torch.exp(torch.arange(half, device=x.device) * -(math.log(10_000) / (half - 1)))
        angles = 1000 * time[:, None] * frequencies
        time = self.time_mlp(torch.cat([angles.sin(), angles.cos()], dim=1))
        x, skips = x.mT, []
        for stage in self.down_blocks:
            skips.append(stage(x, time))
            x = cast(Stage, stage).resample(skips[-1])
        for stage in self.mid_blocks:
            x = stage(x, time)
        for stage, skip in zip(self.up_blocks, reversed(skips), strict=True):
            x = stage(torch.cat([x[:, :, : skip.shape[2]], skip], dim=1), time)
            x = cast(Stage, stage).resample(x)
        return self.final_proj(self.final_block(x)).mT
