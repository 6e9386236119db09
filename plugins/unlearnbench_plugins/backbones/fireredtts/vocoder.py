"""BigVGAN (Lee et al., 2023), from transformers' layers. Its own BigVGAN would rescale the mel."""

import torch
from torch import Tensor, nn
from transformers.models.qwen2_5_omni.modeling_qwen2_5_omni import (
    Qwen2_5OmniAMPBlock,
    Qwen2_5OmniAntiAliasedActivation1d,
    Qwen2_5OmniSnakeBeta,
)

from unlearnbench_plugins.backbones.fireredtts.prompt import MEL

STRIDES = (5, 3, 2, 2, 2, 2)
UPSAMPLING_KERNELS = (11, 7, 4, 4, 4, 4)
KERNELS = (3, 7, 11)


class BigVGAN(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_pre = nn.Conv1d(MEL.bins, width, 7, padding=3)
        self.ups, self.resblocks = nn.ModuleList(), nn.ModuleList()
        for stride, kernel in zip(STRIDES, UPSAMPLING_KERNELS, strict=True):
            width //= 2
            self.ups.append(
                nn.Sequential(nn.ConvTranspose1d(2 * width, width, kernel, stride, (kernel - stride) // 2))
            )
            self.resblocks.extend(Qwen2_5OmniAMPBlock(width, size) for size in KERNELS)
        self.activation_post = Qwen2_5OmniAntiAliasedActivation1d(Qwen2_5OmniSnakeBeta(width))
        self.conv_post = nn.Conv1d(width, 1, 7, padding=3, bias=False)

    def forward(self, mel: Tensor) -> Tensor:
        """(frames, 100) to (240 frames,)."""
        x = self.conv_pre(mel.T[None])
        for level, upsample in enumerate(self.ups):
            x = upsample(x)
            blocks = self.resblocks[level * len(KERNELS) : (level + 1) * len(KERNELS)]
            x = torch.stack([block(x) for block in blocks]).mean(dim=0)
        return self.conv_post(self.activation_post(x)).flatten().clamp(-1, 1)
