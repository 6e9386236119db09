"""The one residual block that all of pocket's networks are made of."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class ConvBlock(nn.Module):
    """Layer norm, a dilated three-tap convolution written as one matrix product, SiLU, and a projection."""

    def __init__(self, width: int, hidden: int, dilation: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dilation = dilation
        self.expand = nn.Linear(3 * width, hidden)
        self.dropout = nn.Dropout(dropout)
        self.project = nn.Linear(hidden, width)

    def forward(self, stream: Tensor, modulation: Tensor | None = None) -> Tensor:
        """`stream` is (rows, frames, width), and `modulation` (rows, 1, 2 * width) a scale and a shift."""
        normal = functional.layer_norm(stream, stream.shape[-1:])
        if modulation is not None:
            scale, shift = modulation.chunk(2, dim=-1)
            normal = torch.addcmul(shift, normal, 1 + scale)
        normal, reach = normal.to(stream.dtype), self.dilation
        padded = functional.pad(normal, (0, 0, reach, reach))
        taps = torch.cat([padded[:, : -2 * reach], normal, padded[:, 2 * reach :]], dim=-1)
        return stream + self.project(self.dropout(functional.silu(self.expand(taps))))


def conv_stack(width: int, hidden: int, dilations: Sequence[int], dropout: float) -> nn.Sequential:
    blocks = (ConvBlock(width, hidden, dilation, dropout) for dilation in dilations)
    return nn.Sequential(*blocks, nn.LayerNorm(width))
