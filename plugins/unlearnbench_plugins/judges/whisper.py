"""Whisper (Radford et al., 2022) through openai-whisper, with the hub's weights: greedy and English."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import batched
from pathlib import Path

import torch
import whisper
from pydantic import Field
from torch import Tensor
from whisper.audio import CHUNK_LENGTH, N_SAMPLES, N_SAMPLES_PER_TOKEN, TOKENS_PER_SECOND

from unlearnbench.contracts.judge import JUDGE_RATE, Recogniser
from unlearnbench.contracts.plugin import Precision, Settings
from unlearnbench.devices import computing_in
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.weights import frozen_network, locate, read_tensors
from unlearnbench_plugins.judges.loading import label_weights, rename
from unlearnbench_plugins.judges.whisper_decoding import decode_greedily, encode

_CONFIG_KEYS = {
    "n_mels": "num_mel_bins",
    "n_audio_ctx": "max_source_positions",
    "n_audio_state": "d_model",
    "n_audio_head": "encoder_attention_heads",
    "n_audio_layer": "encoder_layers",
    "n_vocab": "vocab_size",
    "n_text_ctx": "max_target_positions",
    "n_text_state": "d_model",
    "n_text_head": "decoder_attention_heads",
    "n_text_layer": "decoder_layers",
}
_RENAMES = (
    ("model.", ""),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("decoder.layer_norm", "decoder.ln"),
    ("layers", "blocks"),
    ("final_layer_norm", "mlp_ln"),
    ("_layer_norm", "_ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
)
# The decoder's keys and values of the audio dominate memory, so they set the size of a batch.
_CACHE_BYTES = {"cpu": 400e6, "cuda": 4e9}
_MAX_BATCH = 32


class WhisperSettings(Settings):
    weights: str = "openai/whisper-base"
    window_seconds: float = Field(default=CHUNK_LENGTH, gt=0, le=CHUNK_LENGTH)
    """Clips are padded to this length. Whisper was trained on 30 s; less is faster and less accurate."""
    precision: Precision = "fp32"
    """Of the encoder, which is most of the work."""


class Whisper(Recogniser[WhisperSettings]):
    settings_type = WhisperSettings

    def weight_files(self) -> Sequence[Path]:
        return [locate(self.settings.weights, name) for name in ("config.json", "model.safetensors")]

    @cached_property
    def label(self) -> str:
        name = label_weights("whisper", self.settings.weights, self.weight_files()[1])
        window = self.settings.window_seconds
        return name.removeprefix("whisper:openai/") + ("" if window == CHUNK_LENGTH else f"-{window:g}s")

    @cached_property
    def model(self) -> whisper.Whisper:
        config, weights = self.weight_files()
        dimensions = _read_dimensions(config)
        tensors = {rename(name, _RENAMES): tensor for name, tensor in read_tensors(weights).items()}
        return frozen_network(lambda: whisper.Whisper(dimensions), tensors, weights, self.device)

    @torch.no_grad()
    def transcribe(self, clips: Sequence[Tensor]) -> list[str]:
        texts: dict[int, str] = {}
        by_window = defaultdict(list)
        # Clips of similar length finish decoding together, and the shortest leave from the batch's end.
        for index in sorted(range(len(clips)), key=lambda index: -len(clips[index])):
            if len(clips[index]) > N_SAMPLES:
                texts[index] = self._transcribe_long(clips[index])
            else:
                by_window[self._window_frames(clips[index])].append(index)
        for frames, indices in by_window.items():
            for batch in batched(indices, self._batch_size(frames), strict=False):
                batch_texts = self._transcribe_batch([clips[index] for index in batch], frames)
                texts.update(zip(batch, batch_texts, strict=True))
        return [texts[index] for index in range(len(clips))]

    def _window_frames(self, clip: Tensor) -> int:
        """A clip that outgrows the window gets its own, in whole seconds, whatever its neighbours are."""
        seconds = max(self.settings.window_seconds, math.ceil(len(clip) / JUDGE_RATE))
        return math.ceil(seconds * TOKENS_PER_SECOND)

    def _batch_size(self, frames: int) -> int:
        dimensions = self.model.dims
        clip_bytes = 2 * dimensions.n_text_layer * frames * dimensions.n_text_state * torch.float32.itemsize
        budget = _CACHE_BYTES.get(self.model.device.type, _CACHE_BYTES["cpu"])
        return max(1, min(_MAX_BATCH, int(budget / clip_bytes)))

    def _transcribe_batch(self, clips: Sequence[Tensor], frames: int) -> list[str]:
        # One at a time, because the spectrogram's floor is relative to the loudest value that it is given.
        mels = torch.stack([self._mel(clip, frames) for clip in clips])
        # About 30 s at a time keeps the encoder's activations small at no cost in speed.
        pieces = mels.split(self.model.dims.n_audio_ctx // frames)
        with computing_in(self.settings.precision, self.device):
            audio = torch.cat([encode(self.model, piece) for piece in pieces]).float()
        return decode_greedily(self.model, audio, [self._token_limit(clip) for clip in clips])

    def _mel(self, clip: Tensor, frames: int) -> Tensor:
        padded = whisper.pad_or_trim(clip.to(self.device, torch.float32), frames * N_SAMPLES_PER_TOKEN)
        return whisper.log_mel_spectrogram(padded, self.model.dims.n_mels)

    def _token_limit(self, clip: Tensor) -> int:
        """Twice what read speech needs, so that only a repetition loop is cut short."""
        return min(10 + math.ceil(8 * len(clip) / JUDGE_RATE), self.model.dims.n_text_ctx // 2)

    def _transcribe_long(self, clip: Tensor) -> str:
        """Whisper's own sliding window, which needs timestamps so as not to cut through a word."""
        result = self.model.transcribe(
            clip.to(self.device, torch.float32),
            language="en",
            temperature=0.0,
            condition_on_previous_text=False,
            no_speech_threshold=None,
            fp16=False,
        )
        return str(result["text"]).strip()


def _read_dimensions(path: Path) -> whisper.ModelDimensions:
    try:
        config = json.loads(path.read_bytes())
        return whisper.ModelDimensions(**{name: int(config[key]) for name, key in _CONFIG_KEYS.items()})
    except (ValueError, KeyError, TypeError) as error:
        raise UnlearnbenchError(
            f"{path} is not the configuration of a Whisper model ({type(error).__name__}: {error}). "
            "Check the `weights` setting."
        ) from error
