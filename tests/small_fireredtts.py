"""A folder of random weights in the layout of FireRedTeam/FireRedTTS."""

import re
from dataclasses import dataclass
from pathlib import Path

import torch
from small_token_tts import blank, randomised, with_weight_norm
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from unlearnbench_plugins.backbones.fireredtts.flow import Flow, FlowSize
from unlearnbench_plugins.backbones.fireredtts.language_model import STOP, TEXT_TOKENS, GPTSize, LanguageModel
from unlearnbench_plugins.backbones.fireredtts.prompt import speaker_encoder
from unlearnbench_plugins.backbones.fireredtts.vocoder import BigVGAN
from unlearnbench_plugins.backbones.token_tts.encoder import LayerSize
from unlearnbench_plugins.backbones.token_tts.unet import UNetSize

SHORTEST_CODES = 14


@dataclass(frozen=True)
class Size:
    speaker: tuple[int, int, int]
    gpt: GPTSize
    flow: FlowSize
    vocoder: int


SMALL = Size(
    (16, 8, 512),
    GPTSize(32, 2, 512, 256),
    FlowSize(128, LayerSize(32, 4, 48), 4, 24, 1, UNetSize(200, 100, 16, 32, 2, 1, 1)),
    vocoder=128,
)
REAL = Size(
    (512, 128, 512),
    GPTSize(1024, 30, 512, 256),
    FlowSize(128, LayerSize(512, 8, 2048), 6, 384, 5, UNetSize(200, 100, 256, 512, 2, 12, 4)),
    vocoder=1536,
)


def blank_checkpoints(size: Size) -> dict[str, dict[str, Tensor]]:
    speaker = blank(lambda: speaker_encoder(*size.speaker))
    gpt = blank(lambda: LanguageModel(size.gpt))
    gpt |= blank(lambda: nn.ModuleDict({"text_head": nn.Linear(size.gpt.width, TEXT_TOKENS)}))
    with no_init_weights():
        both = nn.ModuleDict({"flow": Flow(size.flow), "generator": BigVGAN(size.vocoder)})
    filters = {
        name.replace("downsample", "downsample.lowpass"): table for name, table in both.named_buffers()
    }
    token2wav = with_weight_norm(
        both.state_dict(), "weight_g", "weight_v", lambda n: n.startswith("generator")
    )
    return {
        "fireredtts_speaker.bin": {re.sub(r"(\.norm)(\.\w+)$", r"\1.bn\2", n): t for n, t in speaker.items()},
        "fireredtts_token2wav.pt": filters | token2wav,
        "fireredtts_gpt.pt": gpt,
    }


def _stop_soon(gpt: dict[str, Tensor]) -> None:
    """Make the positions after `SHORTEST_CODES` lean ever further in a direction that the stop code reads."""
    positions = gpt["mel_pos_embedding.emb.weight"]
    direction = torch.tensor([1.0, -1.0]).repeat(positions.shape[1] // 2)
    positions += (torch.arange(len(positions)) - SHORTEST_CODES).clamp(0, 50)[:, None] * 0.5 * direction
    gpt["mel_head.weight"][STOP] = 20 * direction / len(direction)
    gpt["mel_head.bias"][STOP] = -12


def write_weights(folder: Path, size: Size) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, tensors in blank_checkpoints(size).items():
        randomised(tensors)
        if name == "fireredtts_gpt.pt":
            _stop_soon(tensors)
        elif name == "fireredtts_token2wav.pt":
            # Quiet enough not to clip, which would hide errors.
            for gain in (key for key in tensors if re.search(r"(convs2\.\d|conv_post)\.weight_g", key)):
                tensors[gain] *= 0.1
        torch.save({"model": tensors} if name == "fireredtts_gpt.pt" else tensors, folder / name)


def write_small_weights(folder: Path) -> dict[str, object]:
    """Write the folder, and return the backbone's settings for it."""
    write_weights(folder, SMALL)
    return {"weights": str(folder), "steps": 2}
