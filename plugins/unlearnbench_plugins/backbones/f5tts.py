"""F5-TTS v1 (Chen et al., arXiv:2410.06885): upstream's DiT and Vocos, under the suite's sampler."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import torch
from f5_tts.model import DiT
from f5_tts.model.utils import convert_char_to_pinyin, get_epss_timesteps, list_str_to_idx
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional
from vocos import Vocos

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Backbone, Conditioning, Example, Prompt, Solver
from unlearnbench.contracts.plugin import Settings
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.weights import locate
from unlearnbench_plugins.backbones import f5tts_inputs as inputs
from unlearnbench_plugins.backbones import f5tts_weights as weights

MAX_SECONDS = 30  # The longest clips in training. Past this, the model drops words.


class F5TTSSettings(Settings):
    weights: str = Field("SWivid/F5-TTS", description="A hub name, or a folder in the hub's layout.")
    vocoder_weights: str = Field("charactr/vocos-mel-24khz", description="The same, for Vocos.")
    steps: int = Field(32, ge=1, description="Euler steps.")
    guidance: float = Field(2.0, ge=0, description="Classifier-free guidance; 0 halves the work.")


class F5TTS(Backbone[F5TTSSettings]):
    settings_type = F5TTSSettings
    licence = "CC-BY-NC-4.0 (weights, non-commercial); MIT (code)"
    needs_transcript = True
    sample_rate = inputs.SAMPLE_RATE
    channels = inputs.MEL_BINS

    def weight_files(self) -> Sequence[Path]:
        # The large file comes last, so that a wrong setting shows before a long download.
        return self._vocabulary_file, self._vocoder_file, self._decoder_file

    @property
    def solver(self) -> Solver:
        # Upstream prunes the grid for some small step counts; otherwise this is `flow.cosine_times`.
        grid = get_epss_timesteps(self.settings.steps, "cpu", torch.float64).tolist()
        return Solver(tuple(1 - math.cos(math.pi * u / 2) for u in grid), self.settings.guidance)

    def blocks(self) -> Mapping[str, nn.Module]:
        return {f"transformer_blocks.{i}": block for i, block in enumerate(self.decoder.transformer_blocks)}

    def feed_forwards(self) -> Sequence[nn.Module]:
        return [block.get_submodule("ff") for block in self.blocks().values()]

    def condition(self, prompt: Prompt | None, text: str, seed: int) -> Conditioning:
        voice, text = inputs.prepare_voice(prompt), inputs.prepare_text(text)
        symbols = _symbols(voice, text)
        frames = max(voice.frames_to_say(text), len(symbols) + 1, len(voice.mel) + 1)
        _check_length(frames, text)
        return self._conditioning(voice, symbols, frames)

    def example(self, prompt: Prompt | None, speech: Audio, text: str, seed: int) -> Example:
        voice, text = inputs.prepare_voice(prompt), inputs.prepare_text(text)
        name = f"The recording of {inputs.quoted(text)}"
        inputs.require_speech(speech, name)
        # The speech is levelled as a prompt is, since the decoder continues at the prompt's loudness.
        target = torch.cat([voice.mel, inputs.levelled_mel(speech)[0]])
        symbols = _symbols(voice, text)
        _check_length(len(target), text)
        if len(symbols) > len(target):
            raise UnlearnbenchError(f"{name} is too short for that text. Check that the two belong together.")
        return Example(self._conditioning(voice, symbols, len(target)), target.to(self.device))

    def velocity(self, state: Tensor, time: Tensor, conditioning: Conditioning, keep: Tensor) -> Tensor:
        # `DiT.forward` can drop the conditions only for a whole batch, so its layers are called one by one.
        decoder, tensors = self.decoder, conditioning.tensors
        embed = decoder.input_embed
        hidden = functional.linear(state, embed.proj.weight[:, : self.channels])
        hidden = hidden + torch.where(keep[:, None, None], tensors["context"], tensors["no_context"])
        hidden = hidden + embed.conv_pos_embed(hidden)
        time_embedding = decoder.time_embed(time)
        for block in decoder.transformer_blocks:
            hidden = block(hidden, time_embedding, rope=(tensors["angles"], None))
        return decoder.proj_out(decoder.norm_out(hidden, time_embedding))

    def vocode(self, state: Tensor, conditioning: Conditioning, seed: int) -> Tensor:
        # The prompt's last frame is centred where the speech starts, so upstream vocodes it too.
        first = conditioning.tensors["last_prompt_frame"].expand(len(state), -1, -1)
        mel = torch.cat([first, state[:, conditioning.prompt_frames :]], dim=1)
        # `Vocos.decode` would force inference mode, and no gradient could pass.
        return self._vocoder.head(self._vocoder.backbone(mel.mT)) / conditioning.tensors["gain"]

    @torch.no_grad()
    def _conditioning(self, voice: inputs.Voice, symbols: list[str], frames: int) -> Conditioning:
        """Embed the text, and apply the part of the input projection that does not depend on the state."""
        decoder, prompt_mel = self.decoder, voice.mel.to(self.device)
        ids = list_str_to_idx([symbols], self._vocabulary).to(self.device)
        mel = functional.pad(prompt_mel, (0, 0, 0, frames - len(prompt_mel)))
        zeros = torch.zeros_like(mel)

        def project(audio: Tensor, drop_text: bool) -> Tensor:
            text = decoder.text_embed(ids, frames, drop_text)[0]
            return decoder.input_embed.proj(torch.cat([zeros, audio, text], dim=-1))

        tensors = {
            "context": project(mel, drop_text=False),
            "no_context": project(zeros, drop_text=True),
            "angles": decoder.rotary_embed.forward_from_seq_len(frames)[0].reshape(frames, -1),
            "last_prompt_frame": prompt_mel[-1:].clone(memory_format=torch.contiguous_format),
            "gain": mel.new_tensor(voice.gain),
        }
        return Conditioning(frames, tensors, len(prompt_mel))

    @cached_property
    def _decoder_file(self) -> Path:
        return locate(self.settings.weights, weights.DECODER_FILE)

    @cached_property
    def _vocabulary_file(self) -> Path:
        return locate(self.settings.weights, weights.VOCABULARY_FILE)

    @cached_property
    def _vocoder_file(self) -> Path:
        with weights.naming_vocoder_setting():
            return locate(self.settings.vocoder_weights, weights.VOCODER_FILE)

    @cached_property
    def decoder(self) -> DiT:
        return weights.load_decoder(self._decoder_file, self.device)

    @cached_property
    def _vocabulary(self) -> dict[str, int]:
        return weights.load_vocabulary(self._vocabulary_file, self.decoder)

    @cached_property
    def _vocoder(self) -> Vocos:
        return weights.load_vocoder(self._vocoder_file, self.device)


def _symbols(voice: inputs.Voice, text: str) -> list[str]:
    return list(convert_char_to_pinyin([voice.transcript + text])[0])


def _check_length(frames: int, text: str) -> None:
    if (seconds := frames / inputs.FRAMES_PER_SECOND) > MAX_SECONDS:
        raise UnlearnbenchError(
            f"The text {inputs.quoted(text)} takes {seconds:.1f} s with its prompt, and F5-TTS drops words "
            f"past {MAX_SECONDS} s. Split the text, or use a shorter prompt."
        )
