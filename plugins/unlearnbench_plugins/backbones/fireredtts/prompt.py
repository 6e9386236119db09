"""What FireRedTTS takes from a recording: a speaker vector for the language model, and a mel for the flow."""

from pathlib import Path
from typing import Any

import torch
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from torch import Tensor
from torchaudio.functional import resample

from unlearnbench.audio import Audio
from unlearnbench_plugins.backbones.token_tts.loading import Tensors, load_network
from unlearnbench_plugins.backbones.token_tts.mel import LogMel

MEL = LogMel(rate=16_000, bins=100, fft=1024, window=1024, hop=160)
SPEAKER_MEL = LogMel(rate=16_000, bins=80, fft=1024, window=640, hop=160)
_DETOUR_RATE = 24_000


def speaker_encoder(width: int, bottleneck: int, outputs: int) -> ECAPA_TDNN:
    return ECAPA_TDNN(
        SPEAKER_MEL.bins,
        lin_neurons=outputs,
        channels=[width, width, width, width, 3 * width],
        attention_channels=bottleneck,
        res2net_scale=4,
        se_channels=bottleneck,
    )


def load_speaker_encoder(path: Path, device: str) -> ECAPA_TDNN:
    def select(tensors: dict[str, Any]) -> Tensors:
        # Upstream's network is SpeechBrain's with one more wrapper around each batch norm.
        return {name.replace(".norm.bn.", ".norm."): tensor for name, tensor in tensors.items()}

    def build(tensors: Tensors) -> ECAPA_TDNN:
        bottleneck, width, _ = tensors["blocks.1.se_block.conv1.conv.weight"].shape
        return speaker_encoder(width, bottleneck, len(tensors["fc.conv.bias"]))

    return load_network(path, build, select, device)


def speaker_mel(audio: Audio) -> Tensor:
    return SPEAKER_MEL(resample(torch.tensor(audio.samples), audio.rate, SPEAKER_MEL.rate).clamp(-1, 1))


def flow_mel(audio: Audio) -> Tensor:
    def kaiser(samples: Tensor, old: int, new: int) -> Tensor:
        return resample(samples, old, new, 50, 0.917347, "sinc_interp_kaiser", 12.9846)

    samples, rate = torch.tensor(audio.samples), audio.rate
    if rate == MEL.rate:
        # The model expects this filter's roll-off, even in audio that needs no resampling.
        samples, rate = kaiser(samples, rate, _DETOUR_RATE), _DETOUR_RATE
    return MEL(kaiser(samples, rate, MEL.rate))
