"""Mono audio with its sample rate: decoding, resampling and writing."""

import hashlib
import io
import os
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
import soxr
from av.container import InputContainer
from numpy.typing import NDArray

from unlearnbench.errors import UnlearnbenchError

MAX_SECONDS = 600
SILENCE_RMS = 1e-4
_PCM_SCALE = 32768


@dataclass(frozen=True, eq=False)
class Audio:
    samples: NDArray[np.float32]
    rate: int

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.rate.to_bytes(4) + self.samples.tobytes()).hexdigest()

    def at(self, rate: int) -> Self:
        return self if rate == self.rate else type(self)(soxr.resample(self.samples, self.rate, rate), rate)

    def cut(self, start_seconds: float, seconds: float) -> Self:
        start = round(start_seconds * self.rate)
        return type(self)(self.samples[start : start + round(seconds * self.rate)], self.rate)

    def defect(self, min_seconds: float = 0.5) -> str | None:
        """Why this audio cannot be speech, if it cannot."""
        if not np.isfinite(self.samples).all():
            return "not finite"
        if self.seconds < min_seconds:
            return f"shorter than {min_seconds:g} s"
        return "silent" if self.samples.std() < SILENCE_RMS else None


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        # A nameless file object keeps FFmpeg from taking the name for a format or a URL, and the empty list
        # of protocols from following a playlist.
        with (
            path.open("rb") as named,
            os.fdopen(named.fileno(), "rb", closefd=False) as file,
            av.open(file, "r", options={"protocol_whitelist": "none"}) as container,
        ):
            if not container.streams.audio:
                raise ValueError("it has no audio stream")
            yield container
    except (av.FFmpegError, OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UnlearnbenchError(f"Cannot read {path} as audio: {reason}.") from error


def read_audio(path: Path) -> Audio:
    """Decode a file by its content, whatever its name, and average its channels."""
    with _opened(path) as container:
        return _decode(container)


def read_speech(path: Path, role: str) -> Audio:
    audio = read_audio(path)
    if defect := audio.defect():
        raise UnlearnbenchError(f"The {role} {path} is {defect}.")
    return audio


def duration(path: Path) -> float:
    """Seconds, from the header if it says."""
    with _opened(path) as container:
        return container.duration / av.time_base if container.duration else _decode(container).seconds


def _decode(container: InputContainer) -> Audio:
    to_float = av.AudioResampler(format="fltp", frame_size=1 << 16)
    pieces: list[NDArray[Any]] = []
    count = rate = 0
    for packed in chain(container.decode(audio=0), [None]):  # None flushes the last samples
        for frame in to_float.resample(packed):
            pieces.append(frame.to_ndarray())
            count, rate = count + frame.samples, frame.rate
        if count > MAX_SECONDS * rate:
            raise ValueError(f"it is longer than the limit of {MAX_SECONDS} s")
    if not pieces:
        raise ValueError("it holds no samples")
    return Audio(np.asarray(np.concatenate(pieces, axis=1).mean(axis=0), np.float32), rate)


def wav_bytes(audio: Audio) -> bytes:
    """Encode as 16-bit WAV. Audio that would clip is turned down instead."""
    peak = max(1.0, float(np.abs(audio.samples).max(initial=0.0)))
    pcm = np.clip(np.round(audio.samples / peak * _PCM_SCALE), -_PCM_SCALE, _PCM_SCALE - 1)
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, audio.rate, 0, "NONE", ""))
        file.writeframes(pcm.astype("<i2").tobytes())
    return buffer.getvalue()
