"""What the random-weight folders of CosyVoice2 and FireRedTTS have in common."""

import hashlib
import math
import struct
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import torch
from parity import randomise_by_name, relative_error
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from unlearnbench.audio import Audio
from unlearnbench_plugins.backbones.token_tts.decoding import SpeechModel


def blank(build: Callable[[], nn.Module]) -> dict[str, Tensor]:
    with no_init_weights():
        return dict(build().state_dict())


def randomised(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Fill `tensors` from the names that they have in the hub's file."""
    randomise_by_name(SimpleNamespace(state_dict=lambda: tensors))
    return tensors


def with_weight_norm(
    tensors: Mapping[str, Tensor], gain: str, direction: str, normed: Callable[[str], bool]
) -> dict[str, Tensor]:
    """Store the convolutions that `normed` picks as a gain and a direction."""
    stored = dict(tensors)
    for name, tensor in tensors.items():
        if name.endswith(".weight") and tensor.ndim == 3 and normed(name):
            layer = name.removesuffix("weight")
            stored[layer + gain], stored[layer + direction] = torch.ones(len(tensor), 1, 1), stored.pop(name)
    return stored


def layout(tensors: Mapping[str, Tensor]) -> dict[str, int | str]:
    """A digest of every name and shape, in the encoding of the public record of CosyVoice2's files."""
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode() + b"\0" + struct.pack(f"<{1 + tensor.ndim}Q", tensor.ndim, *tensor.shape))
    return {"tensors": len(tensors), "sha256": digest.hexdigest()}


def seeded(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def hum(seconds: float, rate: int, pitch_hz: float = 140.0) -> Audio:
    """A synthetic prompt: a gliding, swelling buzz in noise."""
    time = torch.arange(round(seconds * rate), dtype=torch.float64) / rate
    phase = 2 * torch.pi * pitch_hz * (time + 0.2 * time**2)
    buzz = sum((k * phase).sin() / k for k in range(1, 20)) * (1.1 + (9 * time).sin())
    return Audio((0.1 * buzz.float() + 0.02 * seeded(len(time))).numpy(), rate)


def stage_error(output: Tensor | list, recorded: Mapping[str, Any] | list) -> float:
    """Relative error against upstream's record. Tokens are equal or wrong."""
    if isinstance(output, list):
        return 0.0 if output == recorded else math.inf
    return relative_error(output, recorded) if list(output.shape) == recorded["shape"] else math.inf


def logits_along(model: SpeechModel, prefix: Tensor, tokens: Tensor) -> Tensor:
    """The logits (rows, length, vocabulary) that the cached loop sees when it is made to draw `tokens`."""
    seen = []

    def choose(drawn: Tensor, logits: Tensor) -> Tensor:
        seen.append(logits)
        return tokens[:, drawn.shape[1]]

    list(model.decode(prefix, *tokens.shape, choose))
    return torch.stack(seen, dim=1)
