"""The part of the backbone contract that is the same for both models."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from unlearnbench.audio import Audio, read_audio
from unlearnbench.contracts.backbone import Backbone, Conditioning, Solver
from unlearnbench.contracts.plugin import Settings
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.flow import cosine_times
from unlearnbench.seeds import derive_seed
from unlearnbench.weights import locate
from unlearnbench_plugins.backbones.token_tts.decoding import SpeechModel
from unlearnbench_plugins.backbones.token_tts.english import quoted
from unlearnbench_plugins.backbones.token_tts.offload import Offloaded
from unlearnbench_plugins.backbones.token_tts.unet import TransformerBlock, UNet

MAX_PROMPT_SECONDS = 30
_RECORDINGS = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a"}


class TokenTTSSettings(Settings):
    weights: str = Field(description="A hub name, or a folder with the same files.")
    steps: int = Field(default=10, ge=1, description="Euler steps.")
    guidance: float = Field(default=0.7, ge=0, description="The strength of classifier-free guidance.")
    strangers: str | None = Field(
        default=None,
        description="A recording, or a folder of them, whose voices speak when there is no prompt.",
    )


def stream(seed: int, purpose: str) -> torch.Generator:
    """Random numbers for one stage, drawn on the CPU so that every device gets the same."""
    return torch.Generator().manual_seed(derive_seed(seed, purpose))


def check_speech(audio: Audio, role: str) -> Audio:
    if defect := audio.defect():
        raise UnlearnbenchError(f"The {role} is {defect}. Give a few seconds of speech.")
    return audio


def check_prompt(audio: Audio) -> Audio:
    if audio.seconds > MAX_PROMPT_SECONDS:
        raise UnlearnbenchError(
            f"The prompt is too long: {audio.seconds:.1f} s, where the limit is {MAX_PROMPT_SECONDS} s. "
            "Cut it, and any transcript with it; 3 to 10 s is enough."
        )
    return check_speech(audio, "prompt")


def no_speech(text: str) -> UnlearnbenchError:
    return UnlearnbenchError(
        f"The language model stopped before it spoke any of {quoted(text)}. Try another seed or more words."
    )


class TokenTTS[S: TokenTTSSettings, L: SpeechModel](Backbone[S]):
    """A conditioning holds one tensor, `context` (frames, width): the decoder's input beside its state."""

    files: ClassVar[tuple[str, ...]]
    sample_rate = 24_000

    def __init__(self, settings: S, device: str = "cpu") -> None:
        super().__init__(settings, device)
        self.language_model = Offloaded(self._load_language_model, device)

    @abstractmethod
    def _load_language_model(self) -> L: ...

    @property
    @abstractmethod
    def decoder(self) -> UNet: ...

    @abstractmethod
    def _waveform(self, mel: Tensor, seed: int) -> Tensor:
        """(frames, channels) to (samples,)."""

    @property
    def solver(self) -> Solver:
        return Solver(cosine_times(self.settings.steps), self.settings.guidance)

    def weight_files(self) -> Sequence[Path]:
        return [*map(self._file, self.files), *self._strangers]

    def blocks(self) -> Mapping[str, nn.Module]:
        return {
            name: part for name, part in self.decoder.named_modules() if isinstance(part, TransformerBlock)
        }

    def feed_forwards(self) -> Sequence[nn.Module]:
        return [block.get_submodule("ff") for block in self.blocks().values()]

    def velocity(self, state: Tensor, time: Tensor, conditioning: Conditioning, keep: Tensor) -> Tensor:
        # The first sign that a series of `condition` calls is over.
        self.language_model.release()
        context = conditioning.tensors["context"] * keep[:, None, None]
        return self.decoder(torch.cat([state, context], dim=2), time)

    def vocode(self, state: Tensor, conditioning: Conditioning, seed: int) -> Tensor:
        # A row at a time: memory stays small, and not even rounding depends on the batch.
        return torch.stack([self._waveform(mel, seed) for mel in state[:, conditioning.prompt_frames :]])

    def _file(self, name: str) -> Path:
        return locate(self.settings.weights, name)

    def _mismatch(self, name: str, other: str) -> UnlearnbenchError:
        return UnlearnbenchError(
            f"{self._file(name)} and {other} belong to different models. Take all the files from one release."
        )

    @cached_property
    def _strangers(self) -> list[Path]:
        if self.settings.strangers is None:
            return []
        source = Path(self.settings.strangers).expanduser()
        if source.is_file():
            return [source]
        if found := sorted(path for path in source.rglob("*") if path.suffix.lower() in _RECORDINGS):
            return found
        raise UnlearnbenchError(f"There are no recordings in {source}. Check the `strangers` setting.")

    def _stranger(self, seed: int) -> Audio | None:
        """The recording that `seed` picks, if there are any."""
        if not self._strangers:
            return None
        path = self._strangers[derive_seed(seed, "stranger") % len(self._strangers)]
        return check_speech(read_audio(path).cut(0, MAX_PROMPT_SECONDS), f"stranger's recording {path}")
