"""pocket's networks. Who speaks reaches the decoder alone: text and timing know nothing of the prompt."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from unlearnbench_plugins.backbones.pocket.layers import ConvBlock, conv_stack
from unlearnbench_plugins.backbones.pocket.phones import PHONES, Pronouncer
from unlearnbench_plugins.backbones.pocket.sound import MELS

STACK = 2
"""Mel frames in one decoder frame."""
CHANNELS = STACK * MELS
WIDTH = 288
VOICE = 192
TEXT_MARGIN = 6
"""Padding tokens on each side of an utterance: more than the text networks can see."""
_MEL_SPREAD = 1.5


def _waves(values: Tensor, count: int, highest: float) -> Tensor:
    angles = values[..., None] * torch.logspace(0, math.log10(highest), count, device=values.device)
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


class TextEncoder(nn.Module):
    def __init__(self, width: int = 128, timing_width: int = 64) -> None:
        super().__init__()
        tokens = 2 * len(PHONES)
        self.phones = nn.Sequential(nn.Embedding(tokens, width), conv_stack(width, 2 * width, (1, 1, 1), 0.2))
        self.timing = nn.Sequential(
            nn.Embedding(tokens, timing_width),
            conv_stack(timing_width, 2 * timing_width, (1, 2, 1), 0.3),
            nn.Linear(timing_width, 1),
        )
        self.position = nn.Linear(16, width)
        self.frames = nn.Sequential(nn.Linear(STACK * width, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))

    def log_durations(self, tokens: Tensor) -> Tensor:
        """The logarithm of each token's mean number of mel frames."""
        return self.timing(tokens).squeeze(-1) + 2

    def forward(self, tokens: Tensor, durations: Tensor, index: Tensor, elapsed: Tensor) -> Tensor:
        """Content (rows, frames, WIDTH); `index` and `elapsed` are from `frame_positions`."""
        phones = self.phones(tokens)
        phones = phones.gather(1, index[..., None].expand(-1, -1, phones.shape[-1]))
        length = durations.gather(1, index).float()
        place = torch.cat([_waves((elapsed + 0.5) / length, 4, 8), _waves(length.log() / 2, 4, 4)], dim=-1)
        return self.frames((phones + self.position(place)).reshape(len(tokens), -1, STACK * phones.shape[-1]))


def frame_positions(durations: Tensor) -> tuple[Tensor, Tensor]:
    """For each mel frame of one sequence, its token and the frames since that token began."""
    index = torch.repeat_interleave(durations)
    starts = durations.cumsum(0) - durations
    return index, torch.arange(len(index), device=index.device) - starts[index]


class PromptEncoder(nn.Module):
    def __init__(self, width: int = 192) -> None:
        super().__init__()
        self.frames = nn.Sequential(nn.Linear(CHANNELS, width), conv_stack(width, 320, (1, 2, 3, 1), 0.0))
        self.attention = nn.Linear(width, width)
        self.voice = nn.Sequential(
            nn.Linear(2 * width + 2 * MELS, 384),
            nn.SiLU(),
            nn.Dropout(0.1),
            nn.Linear(384, VOICE),
            nn.LayerNorm(VOICE, elementwise_affine=False),
        )

    def forward(self, state: Tensor) -> Tensor:
        frames = self.frames(state).float()
        weights = self.attention(frames).float().softmax(dim=1)
        mean = (weights * frames).sum(1)
        spread = ((weights * (frames - mean[:, None]).square()).sum(1) + 1e-5).sqrt()
        mel = state.reshape(len(state), -1, MELS)
        return self.voice(torch.cat([mean, spread, mel.mean(1), mel.std(1)], dim=-1))


class DecoderBlock(nn.Module):
    """Time scales and shifts the block's input; the voice is added to its output."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.timing = nn.Linear(64, 2 * WIDTH)
        self.conv = ConvBlock(WIDTH, 512, dilation)
        self.voice = nn.Linear(VOICE, WIDTH, bias=False)

    def forward(self, stream: Tensor, clock: Tensor, voice: Tensor) -> Tensor:
        return self.conv(stream, self.timing(clock)) + self.voice(voice)


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.clock = nn.Sequential(nn.Linear(32, 128), nn.SiLU(), nn.Linear(128, 64), nn.SiLU())
        self.entry = nn.Linear(CHANNELS, WIDTH)
        self.blocks = nn.ModuleList(DecoderBlock(dilation) for dilation in (1, 1, 2, 4, 8, 3, 2, 1))
        self.exit = nn.Linear(WIDTH, CHANNELS)
        self.gains = nn.Linear(64, 2 * CHANNELS)

    def forward(self, state: Tensor, time: Tensor, content: Tensor, voice: Tensor) -> Tensor:
        clock = self.clock(_waves(time, 16, 40))[:, None]
        stream = (self.entry(state) + content).float()
        for block in self.blocks:
            stream = block(stream, clock, voice[:, None])
        # The skip passes the noise on, so that the stream need not carry it.
        skip, gain = self.gains(clock).float().chunk(2, dim=-1)
        return (1 + gain) * self.exit(functional.layer_norm(stream, (WIDTH,))) + skip * state


class PocketNetwork(nn.Module):
    mel_mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.pronouncer = Pronouncer()
        self.text = TextEncoder()
        self.prompt = PromptEncoder()
        self.decoder = Decoder()
        self.register_buffer("mel_mean", torch.zeros(MELS))

    def to_state(self, mel: Tensor) -> Tensor:
        """Log-mel (rows, frames, MELS) as the flow's state; an odd last frame is dropped."""
        whole = mel[:, : mel.shape[1] // STACK * STACK]
        return ((whole - self.mel_mean) / _MEL_SPREAD).reshape(len(mel), -1, CHANNELS)

    def to_mel(self, state: Tensor) -> Tensor:
        return state.reshape(len(state), -1, MELS) * _MEL_SPREAD + self.mel_mean
