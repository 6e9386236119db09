"""The flow's networks: a code encoder that attends to the prompt's mel, and the flow decoder."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unlearnbench.checkpoint import part
from unlearnbench_plugins.backbones.fireredtts.prompt import MEL
from unlearnbench_plugins.backbones.token_tts.encoder import EncoderLayer, InputLayer, LayerSize
from unlearnbench_plugins.backbones.token_tts.loading import Tensors, count
from unlearnbench_plugins.backbones.token_tts.unet import Named, UNet, UNetSize

CODEBOOK_ENTRIES = 128
FRAMES_PER_CODE = 4
CROSS_LAYERS = 3
REGULATOR_LAYERS = 4


@dataclass(frozen=True)
class FlowSize:
    codebook_width: int
    layer: LayerSize
    layers: int
    prompt_width: int
    prompt_blocks: int
    decoder: UNetSize

    @classmethod
    def of(cls, tensors: Tensors) -> Self:
        return cls(
            codebook_width=tensors["input_embedding.codebook.0.weight"].shape[1],
            layer=LayerSize.of(part(tensors, "encoder.encoders.0.")),
            layers=count(tensors, "encoder.encoders"),
            prompt_width=len(tensors["prompt_prenet.encoder.in_proj.bias"]),
            prompt_blocks=count(tensors, "prompt_prenet.encoder.conv1"),
            decoder=UNetSize.of(part(tensors, "decoder.estimator.")),
        )


class CodeEmbedding(nn.Module):
    """A code is a pair of indices, one into each of two codebooks."""

    def __init__(self, codebook_width: int, width: int) -> None:
        super().__init__()
        self.codebook = nn.ModuleList(nn.Embedding(CODEBOOK_ENTRIES, codebook_width) for _ in range(2))
        self.proj = nn.Linear(2 * codebook_width, width)

    def forward(self, codes: Tensor) -> Tensor:
        low, high = self.codebook[0](codes % CODEBOOK_ENTRIES), self.codebook[1](codes // CODEBOOK_ENTRIES)
        return self.proj(torch.cat([low, high], dim=1))


class PromptLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(width, width, 3, padding=1)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return F.gelu(self.norm(self.conv(x).T)).T


class PromptBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(PromptLayer(width), PromptLayer(width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


class CodeEncoder(nn.Module):
    def __init__(self, size: FlowSize) -> None:
        super().__init__()
        self.embed = InputLayer(size.layer.width)
        self.encoders = nn.ModuleList(
            EncoderLayer(size.layer, 1e-5, i < CROSS_LAYERS) for i in range(size.layers)
        )
        self.after_norm = nn.LayerNorm(size.layer.width)

    def forward(self, x: Tensor, prompt: Tensor) -> Tensor:
        x = self.embed(x)
        for layer in self.encoders:
            x = layer(x, prompt)
        return self.after_norm(x)


class Flow(nn.Module):
    def __init__(self, size: FlowSize) -> None:
        super().__init__()
        width, inner = size.layer.width, size.prompt_width
        self.input_embedding = CodeEmbedding(size.codebook_width, width)
        prompt_encoder = Named(
            in_proj=nn.Conv1d(MEL.bins, inner, 3, padding=1),
            conv1=nn.Sequential(*(PromptBlock(inner) for _ in range(size.prompt_blocks))),
            middle_layer=nn.Conv1d(inner, inner, FRAMES_PER_CODE, FRAMES_PER_CODE),
            conv2=nn.Sequential(*(PromptBlock(inner) for _ in range(size.prompt_blocks))),
            out_proj=nn.Conv1d(inner, width, 3, padding=1),
        )
        self.prompt_prenet = Named(encoder=prompt_encoder)
        self.encoder = CodeEncoder(size)
        smoothing = [
            layer
            for _ in range(REGULATOR_LAYERS)
            for layer in (nn.Conv1d(width, width, 3, padding=1), nn.GroupNorm(1, width), nn.Mish())
        ]
        self.length_regulator = Named(model=nn.Sequential(*smoothing, nn.Conv1d(width, width, 1)))
        self.encoder_proj = nn.Linear(width, MEL.bins)
        self.decoder = nn.ModuleDict({"estimator": UNet(size.decoder, causal=False)})

    def context(self, codes: Tensor, prompt_mel: Tensor) -> Tensor:
        """(4 codes, 100). The decoder sees nothing else, so this carries both the words and the voice."""
        encoded = self.encoder(self.input_embedding(codes), self.prompt_prenet(prompt_mel.T).T)
        frames = encoded.repeat_interleave(FRAMES_PER_CODE, dim=0)
        return self.encoder_proj(self.length_regulator(frames.T[None])[0].T)
