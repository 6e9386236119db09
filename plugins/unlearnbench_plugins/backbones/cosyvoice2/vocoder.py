"""HiFT (Li et al., 2023): harmonics of a predicted pitch, a filtering network and an inverse STFT."""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unlearnbench_plugins.backbones.cosyvoice2.prompt import MEL
from unlearnbench_plugins.backbones.token_tts.loading import Tensors, fold_weight_norm, load_network
from unlearnbench_plugins.backbones.token_tts.unet import Named, Transpose

STRIDES = (8, 5, 3)
UPSAMPLING_KERNELS = (16, 11, 7)
SOURCE_KERNELS = (7, 7, 11)
KERNELS = (3, 7, 11)
DILATIONS = (1, 3, 5)
FFT, HOP = 16, 4
HARMONICS = 9
VOICED_ABOVE_HZ = 10
SINE_AMPLITUDE = 0.1
VOICED_NOISE = 0.003
PEAK = 0.99


class Snake(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        alpha = self.alpha[:, None]
        return x + (alpha * x).sin().square() / (alpha + 1e-9)


class ResidualBlock(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.activations1 = nn.ModuleList(Snake(width) for _ in DILATIONS)
        self.convs1 = nn.ModuleList(nn.Conv1d(width, width, kernel, 1, "same", d) for d in DILATIONS)
        self.activations2 = nn.ModuleList(Snake(width) for _ in DILATIONS)
        self.convs2 = nn.ModuleList(nn.Conv1d(width, width, kernel, 1, "same") for _ in DILATIONS)

    def forward(self, x: Tensor) -> Tensor:
        layers = zip(self.activations1, self.convs1, self.activations2, self.convs2, strict=True)
        for first_snake, dilated, second_snake, plain in layers:
            x = x + plain(second_snake(dilated(first_snake(x))))
        return x


class HiFT(nn.Module):
    def __init__(self, width: int, pitch_width: int) -> None:
        super().__init__()
        pitch_layers = [
            layer
            for inputs in (MEL.bins, *4 * [pitch_width])
            for layer in (nn.Conv1d(inputs, pitch_width, 3, padding=1), nn.ELU())
        ]
        self.f0_predictor = Named(
            condnet=nn.Sequential(*pitch_layers), transpose=Transpose(), classifier=nn.Linear(pitch_width, 1)
        )
        self.m_source = Named(l_linear=nn.Linear(HARMONICS, 1), activation=nn.Tanh())
        self.conv_pre = nn.Conv1d(MEL.bins, width, 7, padding=3)
        self.ups, self.resblocks = nn.ModuleList(), nn.ModuleList()
        self.source_downs, self.source_resblocks = nn.ModuleList(), nn.ModuleList()
        for level, (stride, kernel) in enumerate(zip(STRIDES, UPSAMPLING_KERNELS, strict=True)):
            width //= 2
            self.ups.append(nn.ConvTranspose1d(2 * width, width, kernel, stride, (kernel - stride) // 2))
            step = math.prod(STRIDES[level + 1 :])
            self.source_downs.append(nn.Conv1d(FFT + 2, width, 2 * step if step > 1 else 1, step, step // 2))
            self.source_resblocks.append(ResidualBlock(width, SOURCE_KERNELS[level]))
            self.resblocks.extend(ResidualBlock(width, size) for size in KERNELS)
        self.conv_post = nn.Conv1d(width, FFT + 2, 7, padding=3)

    @classmethod
    def load(cls, path: Path, device: str) -> HiFT:
        def select(tensors: dict[str, Any]) -> Tensors:
            return fold_weight_norm(
                {name.removeprefix("generator."): value for name, value in tensors.items()}
            )

        def build(tensors: Tensors) -> HiFT:
            return cls(len(tensors["conv_pre.bias"]), len(tensors["f0_predictor.condnet.0.bias"]))

        return load_network(path, build, select, device)

    def source(self, mel: Tensor, generator: torch.Generator) -> Tensor:
        """The excitation (samples,): harmonics where there is a pitch, and noise."""
        pitch = self.f0_predictor(mel.T).abs().T
        multiples = torch.arange(1, HARMONICS + 1, device=mel.device)[:, None]
        # Upstream adds a random start phase to sample 0, which its own decimation then skips.
        phase = (pitch * multiples / MEL.rate % 1).cumsum(dim=1) * 2 * math.pi * MEL.hop
        sines = F.interpolate(phase[None], scale_factor=MEL.hop, mode="linear")[0].T.sin()
        voiced = (pitch.T > VOICED_ABOVE_HZ).repeat_interleave(MEL.hop, dim=0)
        noise = torch.randn(sines.shape, generator=generator).to(mel.device)
        harmonics = torch.where(
            voiced, SINE_AMPLITUDE * sines + VOICED_NOISE * noise, SINE_AMPLITUDE / 3 * noise
        )
        return self.m_source(harmonics)[:, 0]

    def forward(self, mel: Tensor, generator: torch.Generator) -> Tensor:
        """(frames, 80) to (480 frames,)."""
        window = torch.hann_window(FFT, device=mel.device)
        spectrum = torch.stft(self.source(mel, generator), FFT, HOP, window=window, return_complex=True)
        source = torch.cat([spectrum.real, spectrum.imag])
        x = self.conv_pre(mel.T)
        for level, upsample in enumerate(self.ups):
            x = upsample(F.leaky_relu(x, 0.1))
            if level == len(STRIDES) - 1:
                # A centred STFT has one frame more.
                x = F.pad(x, (1, 0), mode="reflect")
            x = x + self.source_resblocks[level](self.source_downs[level](source))
            blocks = self.resblocks[level * len(KERNELS) : (level + 1) * len(KERNELS)]
            x = torch.stack([block(x) for block in blocks]).mean(dim=0)
        log_magnitude, angle = self.conv_post(F.leaky_relu(x)).chunk(2)
        spectrum = torch.polar(log_magnitude.exp().clamp(max=100), angle.sin())
        return torch.istft(spectrum, FFT, HOP, window=window).clamp(-PEAK, PEAK)
