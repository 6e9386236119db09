"""CosyVoice2 as a backbone."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import cast

import torch
from pydantic import Field
from torch import Tensor

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Conditioning, Example, Prompt
from unlearnbench.errors import UnlearnbenchError
from unlearnbench_plugins.backbones.cosyvoice2.flow import Flow, FlowSize
from unlearnbench_plugins.backbones.cosyvoice2.language_model import LanguageModel
from unlearnbench_plugins.backbones.cosyvoice2.prompt import MEL, OnnxNetwork, speaker_vector, tokens_and_mel
from unlearnbench_plugins.backbones.cosyvoice2.text import TextEncoder
from unlearnbench_plugins.backbones.cosyvoice2.vocoder import HiFT
from unlearnbench_plugins.backbones.token_tts.backbone import (
    MAX_PROMPT_SECONDS,
    TokenTTS,
    TokenTTSSettings,
    check_prompt,
    check_speech,
    no_speech,
    stream,
)
from unlearnbench_plugins.backbones.token_tts.english import quoted
from unlearnbench_plugins.backbones.token_tts.loading import load_network
from unlearnbench_plugins.backbones.token_tts.unet import UNet

MAX_CHARACTERS_PER_SECOND = 40
"""Over twice a reader's pace. Words of a transcript that the prompt lacks would be spoken aloud."""

_QWEN_CONFIG = "CosyVoice-BlankEN/config.json"
_TOKENIZER_FILES = tuple(
    f"CosyVoice-BlankEN/{n}" for n in ("vocab.json", "merges.txt", "tokenizer_config.json")
)


class CosyVoice2Settings(TokenTTSSettings):
    weights: str = "FunAudioLLM/CosyVoice2-0.5B"
    fixed_noise: bool = Field(
        default=False, description="Start every clip from upstream's one draw of noise."
    )


@dataclass(frozen=True)
class Voice:
    speaker: Tensor
    tokens: Tensor
    mel: Tensor


@cache
def _upstream_noise() -> Tensor:
    return torch.randn(MEL.bins, 15_000, generator=torch.Generator().manual_seed(0)).T


def _transcript(prompt: Prompt) -> str:
    transcript = (prompt.transcript or "").strip()
    if not transcript:
        raise UnlearnbenchError(
            "CosyVoice2 needs the prompt's transcript. Give the words that the prompt says."
        )
    if len(transcript) > MAX_CHARACTERS_PER_SECOND * check_prompt(prompt.audio).seconds:
        raise UnlearnbenchError(
            f"The transcript {quoted(transcript)} is too long for a prompt of {prompt.audio.seconds:.1f} s. "
            "Give only the words that the prompt says."
        )
    return transcript


class CosyVoice2(TokenTTS[CosyVoice2Settings, LanguageModel]):
    """CosyVoice2-0.5B: Qwen2 writes speech tokens, and a causal U-Net of 56 blocks voices them."""

    settings_type = CosyVoice2Settings
    licence = "Apache-2.0"
    needs_transcript = True
    channels = MEL.bins
    files = (
        *(_QWEN_CONFIG, *_TOKENIZER_FILES, "campplus.onnx", "speech_tokenizer_v2.onnx"),
        *("hift.pt", "flow.pt", "llm.pt"),
    )

    @cached_property
    def text_encoder(self) -> TextEncoder:
        vocabulary, *_ = map(self._file, _TOKENIZER_FILES)
        return TextEncoder(vocabulary.parent)

    @cached_property
    def _campplus(self) -> OnnxNetwork:
        return OnnxNetwork(self._file("campplus.onnx"))

    @cached_property
    def _speech_tokenizer(self) -> OnnxNetwork:
        return OnnxNetwork(self._file("speech_tokenizer_v2.onnx"))

    def _load_language_model(self) -> LanguageModel:
        return LanguageModel.load(self._file("llm.pt"), self._file(_QWEN_CONFIG))

    @cached_property
    def flow(self) -> Flow:
        return load_network(
            self._file("flow.pt"), lambda tensors: Flow(FlowSize.of(tensors)), device=self.device
        )

    @cached_property
    def vocoder(self) -> HiFT:
        return HiFT.load(self._file("hift.pt"), self.device)

    @property
    def decoder(self) -> UNet:
        return cast(UNet, self.flow.decoder["estimator"])

    @torch.no_grad()
    def condition(self, prompt: Prompt | None, text: str, seed: int) -> Conditioning:
        transcript = [] if prompt is None else self.text_encoder.transcript(_transcript(prompt))
        words, voice = self.text_encoder.sentence(text), self.voice(prompt, seed)
        model = self.language_model.fetch()
        if model.codes != self.flow.size.codes:
            raise self._mismatch("llm.pt", "flow.pt")
        tokens = model.generate(transcript, words, voice.tokens, stream(seed, "tokens"))
        if not len(tokens):
            raise no_speech(text)
        return self._conditioning(voice, tokens)

    @torch.no_grad()
    def example(self, prompt: Prompt | None, speech: Audio, text: str, seed: int) -> Example:
        """The words come from the tokens of `speech`, so `text` is not read and long speech can be cut."""
        voice = self.voice(prompt, seed)
        tokens, mel = self._tokens_and_mel(check_speech(speech.cut(0, MAX_PROMPT_SECONDS), "training speech"))
        return Example(self._conditioning(voice, tokens), torch.cat([voice.mel, mel]))

    def speaker_embedding(self, audio: Audio) -> Tensor:
        return speaker_vector(self._campplus, check_speech(audio, "speaker's recording")).to(self.device)

    def noise(self, conditioning: Conditioning, seed: int) -> Tensor:
        if self.settings.fixed_noise:
            return _upstream_noise()[: conditioning.frames].to(self.device, copy=True)
        return super().noise(conditioning, seed)

    def voice(self, prompt: Prompt | None, seed: int) -> Voice:
        """With no prompt there is only a speaker vector: a stranger's, or a random direction."""
        if prompt is not None:
            audio = check_prompt(prompt.audio)
            voice = Voice(self.speaker_embedding(audio), *self._tokens_and_mel(audio))
        else:
            if stranger := self._stranger(seed):
                speaker = self.speaker_embedding(stranger)
            else:
                speaker = torch.randn(self.flow.size.speaker, generator=stream(seed, "voice")).to(self.device)
            voice = Voice(speaker, speaker.new_zeros(0, dtype=torch.long), speaker.new_zeros(0, MEL.bins))
        if len(voice.speaker) != self.flow.size.speaker:
            raise self._mismatch("campplus.onnx", "flow.pt")
        return voice

    def _tokens_and_mel(self, audio: Audio) -> tuple[Tensor, Tensor]:
        tokens, mel = tokens_and_mel(self._speech_tokenizer, audio)
        if tokens.max() >= self.flow.size.codes:
            raise self._mismatch("speech_tokenizer_v2.onnx", "flow.pt")
        return tokens.to(self.device), mel.to(self.device)

    def _conditioning(self, voice: Voice, tokens: Tensor) -> Conditioning:
        context = self.flow.context(torch.cat([voice.tokens, tokens]), voice.speaker, voice.mel)
        return Conditioning(len(context), {"context": context}, len(voice.mel))

    def _waveform(self, mel: Tensor, seed: int) -> Tensor:
        return self.vocoder(mel, stream(seed, "vocoder"))
