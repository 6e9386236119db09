"""The layers that encode speech tokens: ESPnet's Conformer without its convolution and macaron branches."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unlearnbench_plugins.backbones.token_tts.loading import Tensors
from unlearnbench_plugins.backbones.token_tts.unet import Named


@dataclass(frozen=True)
class LayerSize:
    width: int
    heads: int
    hidden: int

    @classmethod
    def of(cls, tensors: Tensors) -> Self:
        hidden, width = tensors["feed_forward.w_1.weight"].shape
        return cls(width, len(tensors["self_attn.pos_bias_u"]), hidden)


class InputLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.out = nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width))

    def forward(self, x: Tensor) -> Tensor:
        return self.out(x) * math.sqrt(x.shape[1])


class Attention(nn.Module):
    def __init__(self, size: LayerSize) -> None:
        super().__init__()
        self.heads = size.heads
        self.linear_q = nn.Linear(size.width, size.width)
        self.linear_k = nn.Linear(size.width, size.width)
        self.linear_v = nn.Linear(size.width, size.width)
        self.linear_out = nn.Linear(size.width, size.width)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        return self._attend(self._split(self.linear_q(x)), memory)

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (self.heads, -1)).transpose(0, 1)

    def _attend(self, query: Tensor, memory: Tensor, bias: Tensor | None = None) -> Tensor:
        key, value = self._split(self.linear_k(memory)), self._split(self.linear_v(memory))
        return self.linear_out(
            F.scaled_dot_product_attention(query, key, value, bias).transpose(0, 1).flatten(1)
        )


class RelativeAttention(Attention):
    """Self-attention with Transformer-XL's scores (Dai et al., 2019, section 3.3), in both directions."""

    def __init__(self, size: LayerSize) -> None:
        super().__init__(size)
        self.linear_pos = nn.Linear(size.width, size.width, bias=False)
        self.pos_bias_u = nn.Parameter(torch.zeros(size.heads, size.width // size.heads))
        self.pos_bias_v = nn.Parameter(torch.zeros(size.heads, size.width // size.heads))

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        length, width = x.shape
        frequencies = torch.exp(torch.arange(0, width, 2, device=x.device) * -(math.log(10_000) / width))
        angles = torch.arange(1 - length, length, device=x.device)[:, None] * frequencies
        distances = self._split(self.linear_pos(torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)))
        query = self._split(self.linear_q(x))
        by_distance = (query + self.pos_bias_v[:, None]) @ distances.mT / math.sqrt(query.shape[2])
        steps = torch.arange(length, device=x.device)
        bias = by_distance[:, steps[:, None], steps[:, None] - steps + length - 1]
        return self._attend(query + self.pos_bias_u[:, None], memory, bias)


class EncoderLayer(nn.Module):
    """Takes one sequence (length, width), and with `cross` a second one to attend to."""

    def __init__(self, size: LayerSize, eps: float, cross: bool = False) -> None:
        super().__init__()
        self.norm_mha = nn.LayerNorm(size.width, eps)
        self.self_attn = RelativeAttention(size)
        self.cross = cross
        if cross:
            self.norm_mha2 = nn.LayerNorm(size.width, eps)
            self.src_attn = Attention(size)
        self.norm_ff = nn.LayerNorm(size.width, eps)
        self.feed_forward = Named(
            w_1=nn.Linear(size.width, size.hidden),
            activation=nn.SiLU(),
            w_2=nn.Linear(size.hidden, size.width),
        )

    def forward(self, x: Tensor, memory: Tensor | None = None) -> Tensor:
        normed = self.norm_mha(x)
        x = x + self.self_attn(normed, normed)
        if self.cross:
            x = x + self.src_attn(self.norm_mha2(x), memory)
        return x + self.feed_forward(self.norm_ff(x))
