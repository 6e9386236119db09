"""What CosyVoice2 takes from a recording: speech tokens, a mel spectrogram and a speaker vector."""

from functools import cached_property
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor
from torchaudio.compliance import kaldi
from torchaudio.transforms import Resample
from whisper.audio import log_mel_spectrogram

from unlearnbench.audio import Audio
from unlearnbench.weights import blaming
from unlearnbench_plugins.backbones.token_tts.mel import LogMel

MEL = LogMel(rate=24_000, bins=80, fft=1920, window=1920, hop=480)
FRAMES_PER_TOKEN = 2
_ENCODER_RATE = 16_000


class OnnxNetwork:
    """Runs on the CPU whatever the backbone's device, so that a prompt's tokens are the same everywhere."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def _session(self) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Its idle threads would otherwise compete with PyTorch's.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(self.path, options, providers=["CPUExecutionProvider"])

    def __call__(self, *inputs: Tensor) -> Tensor:
        with blaming(self.path):
            slots = zip(self._session.get_inputs(), inputs, strict=True)
            outputs = self._session.run(None, {slot.name: tensor.numpy() for slot, tensor in slots})
        return torch.from_numpy(outputs[0]).flatten()


def _resampled(audio: Audio, rate: int) -> Tensor:
    # Not `Audio.at`: the mel's top bins depend on the filter, and the model was trained with this one.
    return Resample(audio.rate, rate)(torch.tensor(audio.samples))


def speaker_vector(campplus: OnnxNetwork, audio: Audio) -> Tensor:
    features = kaldi.fbank(_resampled(audio, _ENCODER_RATE)[None], num_mel_bins=80, dither=0)
    return campplus((features - features.mean(dim=0))[None])


def tokens_and_mel(tokenizer: OnnxNetwork, audio: Audio) -> tuple[Tensor, Tensor]:
    """Tokens (length,) and the mel (2 length, 80) of the same stretch of time."""
    features = log_mel_spectrogram(_resampled(audio, _ENCODER_RATE), n_mels=128)
    tokens = tokenizer(features[None], torch.tensor([features.shape[1]], dtype=torch.int32)).long()
    mel = MEL(_resampled(audio, MEL.rate))
    length = min(len(tokens), len(mel) // FRAMES_PER_TOKEN)
    return tokens[:length], mel[: FRAMES_PER_TOKEN * length]
