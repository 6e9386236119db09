"""Prepare audio and text for F5-TTS, by the rules of upstream's inference wrapper."""

from dataclasses import dataclass

import numpy as np
import torch
from f5_tts.model.modules import get_vocos_mel_spectrogram
from numpy.typing import NDArray
from torch import Tensor
from torchaudio.transforms import Resample

from unlearnbench.audio import Audio
from unlearnbench.contracts.backbone import Prompt
from unlearnbench.errors import UnlearnbenchError

SAMPLE_RATE = 24_000
FFT_SAMPLES = 1024
HOP_SAMPLES = 256
MEL_BINS = 100
FRAMES_PER_SECOND = SAMPLE_RATE / HOP_SAMPLES

MAX_PROMPT_SECONDS = 12
MAX_CHARACTERS_PER_SECOND = 40  # Nobody talks this fast, so such a transcript belongs to a longer clip.
UNPROMPTED_BYTES_PER_SECOND = 15  # Our choice, an ordinary reading pace: upstream always has a prompt.
MIN_RMS = 0.1
SILENCE_RMS = 10 ** (-42 / 20)
SHORT_TEXT_BYTES = 10
SHORT_TEXT_SPEED = 0.3


@dataclass(frozen=True)
class Voice:
    """A prepared prompt: its mel (frames, bins) after `gain`, and the text that goes before the new words."""

    mel: Tensor
    gain: float
    transcript: str

    def frames_to_say(self, text: str) -> int:
        """The sequence's length, prompt included, if `text` is said at the prompt's pace."""
        size = len(text.encode())
        speed = SHORT_TEXT_SPEED if size < SHORT_TEXT_BYTES else 1.0
        if not self.transcript:
            return int(FRAMES_PER_SECOND / UNPROMPTED_BYTES_PER_SECOND * size / speed)
        hops = len(self.mel) - 1
        return hops + int(hops / len(self.transcript.encode()) * size / speed)


def prepare_voice(prompt: Prompt | None) -> Voice:
    if prompt is None:
        # An empty mel is a case that training saw. Silent audio would be a prompt like any other.
        return Voice(torch.zeros(0, MEL_BINS), 1.0, "")
    audio = prompt.audio
    if not prompt.transcript or not prompt.transcript.strip():
        raise UnlearnbenchError("F5-TTS needs the prompt's transcript. Give exactly the words that it says.")
    transcript = prepare_text(prompt.transcript, "prompt's transcript")
    name = f"The prompt {quoted(transcript)}"
    require_speech(audio, name)
    if audio.seconds > MAX_PROMPT_SECONDS:
        raise UnlearnbenchError(
            f"{name} lasts {audio.seconds:.1f} s, and F5-TTS takes at most {MAX_PROMPT_SECONDS} s. "
            "Cut it at a pause, and cut its transcript to match."
        )
    if len(transcript) > MAX_CHARACTERS_PER_SECOND * audio.seconds:
        raise UnlearnbenchError(
            f"{name} has a transcript of {len(transcript)} characters for {audio.seconds:.1f} s of audio. "
            "Cut the transcript to the words that the audio says."
        )
    mel, gain = levelled_mel(_with_clean_edges(audio))
    # The two spaces are upstream's, and count towards the pace.
    ending = "" if transcript.endswith("。") else "  " if transcript.endswith(".") else ".  "
    return Voice(mel, gain, transcript + ending)


def prepare_text(text: str, role: str = "text") -> str:
    """Collapse white space, and lower a text in capitals (LibriSpeech's), which F5-TTS would spell out."""
    if not any(character.isalnum() for character in text):
        raise UnlearnbenchError(f"The {role} {quoted(text)} has no words. Give one with letters or digits.")
    text = " ".join(text.split())
    return text.capitalize() if text.isupper() else text


def quoted(text: str) -> str:
    return repr(text if len(text) <= 50 else text[:47] + "...")


def require_speech(audio: Audio, name: str) -> None:
    if defect := audio.defect():
        raise UnlearnbenchError(f"{name} is {defect}. Use a clip of speech.")


def levelled_mel(audio: Audio) -> tuple[Tensor, float]:
    """The log-mel (frames, bins) of `audio`, turned up if it is quiet, and the gain that did so."""
    gain = max(1.0, MIN_RMS / _rms(audio.samples))
    waveform = torch.tensor(audio.samples)[None] * gain
    # Not `Audio.at`: a log-mel magnifies what a resampler leaves above 8 kHz, so it must be upstream's.
    waveform = Resample(audio.rate, SAMPLE_RATE)(waveform)
    mel = get_vocos_mel_spectrogram(waveform, FFT_SAMPLES, MEL_BINS, SAMPLE_RATE, HOP_SAMPLES, FFT_SAMPLES)
    return mel[0].T, gain


def _with_clean_edges(audio: Audio) -> Audio:
    """Trim silence in steps of 10 ms, then add a pause, or the prompt's end would leak into the speech."""
    # Upstream's fixed threshold would cut words from a quiet recording, or all of it.
    threshold = min(SILENCE_RMS, _rms(audio.samples) / 4)
    step, samples = audio.rate // 100, audio.samples
    for _ in ("start", "end"):
        starts = range(0, len(samples), step)
        samples = samples[next((i for i in starts if _rms(samples[i : i + step]) >= threshold), 0) :][::-1]
    # Upstream's 50 ms are 551 samples at 11,025 Hz, converted to the prompt's rate.
    pause = 550 * audio.rate // 11_025 + 1
    return Audio(np.pad(samples, (0, pause)), audio.rate)


def _rms(samples: NDArray[np.float32]) -> float:
    return float(np.sqrt(np.square(samples).mean()))
