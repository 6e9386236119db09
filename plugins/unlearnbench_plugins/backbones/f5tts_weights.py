"""F5-TTS's files, loaded into upstream's networks at the size that their shapes imply."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from f5_tts.model import DiT
from f5_tts.model.utils import get_tokenizer
from torch import Tensor
from vocos import Vocos
from vocos.feature_extractors import MelSpectrogramFeatures
from vocos.heads import ISTFTHead
from vocos.models import VocosBackbone

from unlearnbench.errors import UnlearnbenchError
from unlearnbench.weights import frozen_network, read_tensors
from unlearnbench_plugins.backbones.f5tts_inputs import FFT_SAMPLES, HOP_SAMPLES, MEL_BINS, SAMPLE_RATE

# The older F5TTS_Base has the same tensors but another architecture, so only the path tells them apart.
DECODER_FILE = "F5TTS_v1_Base/model_1250000.safetensors"
VOCABULARY_FILE = "F5TTS_v1_Base/vocab.txt"
VOCODER_FILE = "pytorch_model.bin"
_BOOKKEEPING = {
    "initted",
    "step",
    "ema_model.mel_spec.mel_stft.mel_scale.fb",
    "ema_model.mel_spec.mel_stft.spectrogram.window",
}

type Tensors = Mapping[str, Tensor]


def load_vocabulary(path: Path, decoder: DiT) -> dict[str, int]:
    """Each symbol's id, checked against the decoder's embedding, which has one more row for padding."""
    try:
        vocabulary, size = get_tokenizer(str(path), "custom")
    except (OSError, UnicodeDecodeError) as error:
        raise UnlearnbenchError(f"Cannot read the vocabulary {path} ({error}). Download it again.") from error
    wanted = decoder.text_embed.text_embed.num_embeddings - 1
    if size != wanted or max(vocabulary.values(), default=0) >= wanted:
        raise UnlearnbenchError(
            f"{path} has {size} distinct symbols, but the checkpoint needs {wanted}, one a line. "
            "Use the vocabulary that came with the checkpoint."
        )
    return dict(vocabulary)


def load_decoder(path: Path, device: str) -> DiT:
    tensors = {
        name.removeprefix("ema_model.transformer."): tensor
        for name, tensor in read_tensors(path).items()
        if name not in _BOOKKEEPING
    }
    return frozen_network(lambda: _decoder_for(tensors), tensors, path, device)


def load_vocoder(path: Path, device: str) -> Vocos:
    """Vocos's `config.yaml` is not read: it names classes to import and call, and the shapes say enough."""
    with naming_vocoder_setting():
        tensors = read_tensors(path)
        return frozen_network(lambda: _vocoder_for(tensors), tensors, path, device)


@contextmanager
def naming_vocoder_setting() -> Iterator[None]:
    """The shared messages point to the `weights` setting, which here is the decoder's."""
    try:
        yield
    except UnlearnbenchError as error:
        raise type(error)(str(error).replace("`weights`", "`vocoder_weights`")) from error


def _layers(tensors: Tensors, prefix: str) -> int:
    return next(i for i in count() if not any(name.startswith(f"{prefix}.{i}.") for name in tensors))


def _decoder_for(tensors: Tensors) -> DiT:
    attention_width, width = tensors["transformer_blocks.0.attn.to_q.weight"].shape
    hidden_width, _ = tensors["transformer_blocks.0.ff.ff.0.0.weight"].shape
    embeddings, text_width = tensors["text_embed.text_embed.weight"].shape
    head_width = 2 * tensors["rotary_embed.inv_freq"].numel()
    return DiT(
        dim=width,
        depth=_layers(tensors, "transformer_blocks"),
        heads=attention_width // head_width,
        dim_head=head_width,
        ff_mult=hidden_width / width,
        mel_dim=MEL_BINS,
        text_num_embeds=embeddings - 1,
        text_dim=text_width,
        conv_layers=_layers(tensors, "text_embed.text_blocks"),
    )


def _vocoder_for(tensors: Tensors) -> Vocos:
    hidden_width, width = tensors["backbone.convnext.0.pwconv1.weight"].shape
    return Vocos(
        MelSpectrogramFeatures(SAMPLE_RATE, FFT_SAMPLES, HOP_SAMPLES, MEL_BINS),
        VocosBackbone(MEL_BINS, width, hidden_width, _layers(tensors, "backbone.convnext")),
        ISTFTHead(width, FFT_SAMPLES, HOP_SAMPLES, padding="center"),
    )
