"""Folders of random F5-TTS and Vocos weights in the hub's layout. Importing this needs the `f5tts` extra."""

import shutil
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import yaml
from f5_tts.model import CFM, DiT
from parity import randomise_by_name
from vocos import Vocos

# No two sizes are equal, so that a size read from the wrong shape cannot load.
DECODER = {"dim": 32, "depth": 3, "heads": 2, "dim_head": 8, "ff_mult": 2, "text_dim": 24, "conv_layers": 1}
VOCODER = {"dim": 20, "intermediate_dim": 28, "num_layers": 2}


def write_small_weights(
    folder: Path, decoder: Mapping[str, int] = DECODER, vocoder: Mapping[str, int] = VOCODER
) -> dict[str, Any]:
    """Write both models under `folder`, and return backbone settings that use them in few steps."""
    _write_decoder(folder / "F5-TTS" / "F5TTS_v1_Base", decoder)
    _write_vocoder(folder / "vocos-mel-24khz", vocoder)
    return {"weights": str(folder / "F5-TTS"), "vocoder_weights": str(folder / "vocos-mel-24khz"), "steps": 2}


def _write_decoder(folder: Path, sizes: Mapping[str, int]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    vocabulary = Path(shutil.copy(str(files("f5_tts") / "infer/examples/vocab.txt"), folder))
    model = randomise_by_name(CFM(DiT(**sizes, text_num_embeds=vocabulary.read_bytes().count(b"\n"))))
    tensors = model.state_dict(prefix="ema_model.") | {"initted": torch.tensor(True), "step": torch.tensor(1)}
    safetensors.torch.save_file(tensors, folder / "model_1250000.safetensors")


def _write_vocoder(folder: Path, sizes: Mapping[str, int]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    frames = {"n_fft": 1024, "hop_length": 256, "padding": "center"}
    parts = {
        "feature_extractor": ("feature_extractors.MelSpectrogramFeatures", {"n_mels": 100, **frames}),
        "backbone": ("models.VocosBackbone", {"input_channels": 100, **sizes}),
        "head": ("heads.ISTFTHead", {"dim": sizes["dim"], **frames}),
    }
    config = {
        part: {"class_path": f"vocos.{name}", "init_args": args} for part, (name, args) in parts.items()
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    vocos = randomise_by_name(Vocos.from_hparams(str(folder / "config.yaml")))
    torch.save(vocos.state_dict(), folder / "pytorch_model.bin")
