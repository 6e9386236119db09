"""FireRedTTS as a backbone."""

from functools import cached_property
from typing import Any, cast

import torch
from torch import Tensor, nn

from unlearnbench.audio import Audio
from unlearnbench.checkpoint import part
from unlearnbench.contracts.backbone import Conditioning, Example, Prompt
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import sample
from unlearnbench_plugins.backbones.fireredtts.flow import Flow, FlowSize
from unlearnbench_plugins.backbones.fireredtts.language_model import (
    CODES_PER_SECOND,
    MAX_CODES,
    LanguageModel,
)
from unlearnbench_plugins.backbones.fireredtts.prompt import MEL, flow_mel, load_speaker_encoder, speaker_mel
from unlearnbench_plugins.backbones.fireredtts.text import encode
from unlearnbench_plugins.backbones.fireredtts.vocoder import BigVGAN
from unlearnbench_plugins.backbones.fireredtts.vowels import synthetic_vowels
from unlearnbench_plugins.backbones.token_tts.backbone import (
    TokenTTS,
    TokenTTSSettings,
    check_prompt,
    no_speech,
    stream,
)
from unlearnbench_plugins.backbones.token_tts.english import quoted
from unlearnbench_plugins.backbones.token_tts.loading import Tensors, fold_weight_norm, load_network
from unlearnbench_plugins.backbones.token_tts.unet import UNet

_SPEAKER, _TOKEN2WAV, _GPT = "fireredtts_speaker.bin", "fireredtts_token2wav.pt", "fireredtts_gpt.pt"


class FireRedTTSSettings(TokenTTSSettings):
    weights: str = "FireRedTeam/FireRedTTS"


class FireRedTTS(TokenTTS[FireRedTTSSettings, LanguageModel]):
    """FireRedTTS v1: GPT-2 writes speech codes, and a U-Net of 64 blocks voices them."""

    why_no_examples = "its makers have not released the tokenizer that turns speech into tokens"
    settings_type = FireRedTTSSettings
    licence = "MPL-2.0 (upstream's code; the weights' terms are unconfirmed)"
    channels = MEL.bins
    files = (_SPEAKER, _TOKEN2WAV, _GPT)

    def _load_language_model(self) -> LanguageModel:
        return LanguageModel.load(self._file(_GPT))

    @cached_property
    def _speaker_encoder(self) -> nn.Module:
        return load_speaker_encoder(self._file(_SPEAKER), self.device)

    @cached_property
    def _token2wav(self) -> nn.ModuleDict:
        def select(tensors: dict[str, Any]) -> Tensors:
            # The vocoder's low-pass filters are constants, which its layers compute.
            return fold_weight_norm({name: t for name, t in tensors.items() if not name.endswith(".filter")})

        def build(tensors: Tensors) -> nn.ModuleDict:
            flow = Flow(FlowSize.of(part(tensors, "flow.")))
            return nn.ModuleDict(
                {"flow": flow, "generator": BigVGAN(len(tensors["generator.conv_pre.bias"]))}
            )

        return load_network(self._file(_TOKEN2WAV), build, select, self.device)

    @property
    def flow(self) -> Flow:
        return cast(Flow, self._token2wav["flow"])

    @property
    def vocoder(self) -> BigVGAN:
        return cast(BigVGAN, self._token2wav["generator"])

    @property
    def decoder(self) -> UNet:
        return cast(UNet, self.flow.decoder["estimator"])

    @torch.no_grad()
    def condition(self, prompt: Prompt | None, text: str, seed: int) -> Conditioning:
        voice = self._voice(prompt, seed)
        return self._conditioning(self._codes(voice, text, seed), voice)

    @torch.no_grad()
    def unprompted_example(self, prompt: Prompt, text: str, seed: int) -> Example:
        """A pair for fine-tuning: the conditioning of `prompt`, and the same codes in a stranger's voice."""
        voice = self._voice(prompt, seed)
        codes = self._codes(voice, text, seed)
        target = sample(self, self._conditioning(codes, self._voice(None, seed)), seed)[0]
        return Example(self._conditioning(codes, voice), target)

    def speaker_vector(self, audio: Audio) -> Tensor:
        return self._speaker_encoder(speaker_mel(audio).to(self.device)[None]).flatten()

    def _voice(self, prompt: Prompt | None, seed: int) -> Audio:
        if prompt is not None:
            return check_prompt(prompt.audio)
        return self._stranger(seed) or synthetic_vowels(stream(seed, "voice"))

    def _codes(self, voice: Audio, text: str, seed: int) -> Tensor:
        words, speaker, model = encode(text), self.speaker_vector(voice), self.language_model.fetch()
        if len(speaker) != model.size.speaker:
            raise self._mismatch(_SPEAKER, _GPT)
        codes = model.generate(words, speaker, stream(seed, "tokens"))
        if codes is None:
            raise UnlearnbenchError(
                f"FireRedTTS did not finish {quoted(text)} within its limit of "
                f"{MAX_CODES // CODES_PER_SECOND} s. Shorten the text, or try another seed."
            )
        if not len(codes):
            raise no_speech(text)
        return codes

    def _conditioning(self, codes: Tensor, voice: Audio) -> Conditioning:
        context = self.flow.context(codes, flow_mel(voice).to(self.device))
        return Conditioning(len(context), {"context": context})

    def _waveform(self, mel: Tensor, seed: int) -> Tensor:
        return self.vocoder(mel)
