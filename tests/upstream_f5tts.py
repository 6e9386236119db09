"""Run F5-TTS's own inference wrapper and our backbone on the same input, and collect each stage's output."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from f5_tts.infer import utils_infer
from f5_tts.model import DiT
from torch import Tensor

from unlearnbench import flow
from unlearnbench.audio import Audio, read_audio, wav_bytes
from unlearnbench.contracts.backbone import Prompt
from unlearnbench_plugins.backbones import f5tts_inputs
from unlearnbench_plugins.backbones.f5tts import F5TTS

SEED = 7
type Stages = dict[str, Tensor]


def hum(seconds: float, rate: int = 16_000, level: float = 0.1, silence_seconds: float = 0.0) -> Audio:
    """A synthetic stand-in for speech, between two silences, rounded to 16 bits as a file would be."""
    time = np.arange(round(seconds * rate)) / rate
    sound = np.sin(2 * np.pi * 140 * time * (1 + time)) + 0.5 * np.random.default_rng(0).normal(
        size=len(time)
    )
    samples = np.pad(level * sound, round(silence_seconds * rate)).astype(np.float32)
    return Audio((np.round(samples * 32768) / 32768).astype(np.float32), rate)


class Upstream:
    """The models as upstream's own loaders make them from the folders in `settings`."""

    def __init__(self, settings: Mapping[str, Any], sizes: Mapping[str, int]) -> None:
        checkpoint = Path(settings["weights"], "F5TTS_v1_Base", "model_1250000.safetensors")
        self.model = utils_infer.load_model(DiT, sizes, str(checkpoint), device="cpu").eval()
        self.vocoder = utils_infer.load_vocoder("vocos", True, settings["vocoder_weights"], device="cpu")

    def stages(self, prompt: Prompt, text: str, steps: int, guidance: float, scratch: Path) -> Stages:
        original = scratch / "prompt.wav"
        original.write_bytes(wav_bytes(prompt.audio))
        with mock.patch("tempfile.tempdir", str(scratch)), mock.patch.dict(utils_infer._ref_audio_cache):
            prepared, transcript = utils_infer.preprocess_ref_audio_text(str(original), prompt.transcript)
        audio, found = read_audio(Path(prepared)), {}
        decoder, sample = self.model.transformer, self.model.sample

        def seeded_sample(**arguments: Any) -> tuple[Tensor, Tensor]:
            mel, trajectory = sample(**arguments, seed=SEED)
            found["flow"] = trajectory[-1]
            return mel, trajectory

        def keep_first(stage: str, value: Tensor) -> None:
            found.setdefault(stage, value)

        blocks = decoder.transformer_blocks
        with (
            mock.patch.object(self.model, "sample", seeded_sample),
            # The one part replaced is the file reader, which needs FFmpeg.
            mock.patch("torchaudio.load", return_value=(torch.tensor(audio.samples)[None], audio.rate)),
            self.model.mel_spec.register_forward_hook(lambda _m, _i, out: keep_first("mel", out[0].T)),
            blocks[0].register_forward_pre_hook(lambda _m, args: keep_first("embedding", args[0])),
            blocks[-1].register_forward_hook(lambda _m, _i, out: keep_first("blocks", out)),
            decoder.register_forward_hook(lambda _m, _i, out: keep_first("velocity", out)),
        ):
            options = {"nfe_step": steps, "cfg_strength": guidance, "progress": None, "device": "cpu"}
            waveform, _, _ = utils_infer.infer_process(
                prepared, transcript, text, self.model, self.vocoder, **options
            )
        return found | {"vocoder": torch.tensor(waveform), "whole path": torch.tensor(waveform)}


@torch.no_grad()
def our_stages(backbone: F5TTS, prompt: Prompt, text: str, upstream_flow: Tensor) -> Stages:
    """The vocoder is also given upstream's flow, so that it is tested alone."""
    conditioning = backbone.condition(prompt, text, SEED)
    rows = 2 if backbone.solver.guidance else 1
    found, blocks = {"mel": f5tts_inputs.prepare_voice(prompt).mel}, list(backbone.blocks().values())
    with (
        blocks[0].register_forward_pre_hook(lambda _m, args: found.update(embedding=args[0])),
        blocks[-1].register_forward_hook(lambda _m, _i, out: found.update(blocks=out)),
    ):
        noise = backbone.noise(conditioning, SEED).expand(rows, -1, -1)
        found["velocity"] = backbone.velocity(noise, torch.zeros(rows), conditioning, torch.arange(rows) < 1)
    return found | {
        "flow": flow.sample(backbone, conditioning, SEED),
        "vocoder": backbone.vocode(upstream_flow, conditioning, SEED)[0],
        "whole path": torch.tensor(flow.synthesise(backbone, prompt, text, SEED).samples),
    }


def error(ours: Tensor, theirs: Tensor) -> float:
    """The distance relative to upstream's norm."""
    return float((ours - theirs).norm() / theirs.norm()) if ours.shape == theirs.shape else float("inf")
