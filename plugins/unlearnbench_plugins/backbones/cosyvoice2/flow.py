"""The networks of flow.pt: a token encoder that doubles the frame rate, and the flow decoder."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unlearnbench.checkpoint import part
from unlearnbench_plugins.backbones.cosyvoice2.prompt import FRAMES_PER_TOKEN, MEL
from unlearnbench_plugins.backbones.token_tts.encoder import EncoderLayer, InputLayer, LayerSize
from unlearnbench_plugins.backbones.token_tts.loading import Tensors, count
from unlearnbench_plugins.backbones.token_tts.unet import CausalConv, Named, UNet, UNetSize

LOOKAHEAD_TOKENS = 3


@dataclass(frozen=True)
class FlowSize:
    codes: int
    speaker: int
    layer: LayerSize
    token_layers: int
    frame_layers: int
    decoder: UNetSize

    @classmethod
    def of(cls, tensors: Tensors) -> Self:
        return cls(
            codes=len(tensors["input_embedding.weight"]),
            speaker=tensors["spk_embed_affine_layer.weight"].shape[1],
            layer=LayerSize.of(part(tensors, "encoder.encoders.0.")),
            token_layers=count(tensors, "encoder.encoders"),
            frame_layers=count(tensors, "encoder.up_encoders"),
            decoder=UNetSize.of(part(tensors, "decoder.estimator.")),
        )


class TokenEncoder(nn.Module):
    def __init__(self, size: FlowSize) -> None:
        super().__init__()
        width = size.layer.width
        self.embed = InputLayer(width)
        self.pre_lookahead_layer = Named(
            pad=nn.ZeroPad1d((0, LOOKAHEAD_TOKENS)),
            conv1=nn.Conv1d(width, width, LOOKAHEAD_TOKENS + 1),
            activation=nn.LeakyReLU(),
            conv2=CausalConv(width, width, 3),
        )
        self.encoders = nn.Sequential(*(EncoderLayer(size.layer, 1e-12) for _ in range(size.token_layers)))
        self.up_layer = Named(conv=CausalConv(width, width, 2 * FRAMES_PER_TOKEN + 1))
        self.up_embed = InputLayer(width)
        self.up_encoders = nn.Sequential(*(EncoderLayer(size.layer, 1e-12) for _ in range(size.frame_layers)))
        self.after_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embed(x)
        x = self.encoders(x + self.pre_lookahead_layer(x.T).T)
        x = self.up_layer(x.repeat_interleave(FRAMES_PER_TOKEN, dim=0).T).T
        return self.after_norm(self.up_encoders(self.up_embed(x)))


class Flow(nn.Module):
    def __init__(self, size: FlowSize) -> None:
        super().__init__()
        self.size = size
        self.input_embedding = nn.Embedding(size.codes, size.layer.width)
        self.spk_embed_affine_layer = nn.Linear(size.speaker, MEL.bins)
        self.encoder = TokenEncoder(size)
        self.encoder_proj = nn.Linear(size.layer.width, MEL.bins)
        self.decoder = nn.ModuleDict({"estimator": UNet(size.decoder, causal=True)})

    def context(self, tokens: Tensor, speaker: Tensor, prompt_mel: Tensor) -> Tensor:
        """(frames, 240): the encoded tokens, the speaker, and the prompt's mel followed by zeros."""
        content = self.encoder_proj(self.encoder(self.input_embedding(tokens)))
        voice = self.spk_embed_affine_layer(F.normalize(speaker, dim=0)).expand_as(content)
        return torch.cat(
            [content, voice, F.pad(prompt_mel, (0, 0, 0, len(content) - len(prompt_mel)))], dim=1
        )
