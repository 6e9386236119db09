import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from unlearnbench import UnlearnbenchError
from unlearnbench.audio import MAX_SECONDS, Audio, duration, read_audio, wav_bytes
from unlearnbench.prompts import excerpt


def tone(seconds, rate):
    return (0.3 * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def encode(path, format, codec, rate, channels):
    if format == "mp3":  # PyAV's MP3 encoder fails at random
        soundfile.write(path, np.stack([tone(2, rate)] * channels, axis=1), rate, format="MP3")
        return
    layout = ("mono", "stereo")[channels - 1]
    with av.open(str(path), "w", format=format) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        for piece in np.array_split(tone(2, rate), 100):
            frame = av.AudioFrame.from_ndarray(np.stack([piece] * channels), format="fltp", layout=layout)
            frame.rate = rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))


@pytest.mark.parametrize(
    ("format", "codec", "rate", "channels"),
    [
        ("wav", "pcm_s24le", 44_100, 2),
        ("wav", "pcm_u8", 8_000, 1),
        ("flac", "flac", 24_000, 1),
        ("mp3", None, 44_100, 2),
        ("ogg", "libopus", 48_000, 1),
        ("ipod", "aac", 48_000, 2),
    ],
)
def test_any_format_under_any_name_gives_the_same_sound(tmp_path, format, codec, rate, channels):
    encode(tmp_path / "clip", format, codec, rate, channels)
    path = (tmp_path / "clip").rename(tmp_path / "http: clip.WAV")
    samples = read_audio(path).at(16_000).samples
    assert len(samples) / 16_000 == pytest.approx(2, abs=0.06) == duration(path)
    amplitudes = np.abs(np.fft.rfft(samples[8000:24_000])) / 8000
    assert (amplitudes.argmax(), amplitudes.max()) == (440, pytest.approx(0.3, abs=0.02))


def test_loud_audio_is_turned_down_rather_than_clipped(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_bytes(Audio(10 * tone(1, 16_000), 16_000)))
    assert read_audio(tmp_path / "a.wav").samples == pytest.approx(tone(1, 16_000) / 0.3, abs=1e-3)


def test_a_clip_past_the_limit_is_refused(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_bytes(Audio(tone(MAX_SECONDS + 1, 1000), 1000)))
    with pytest.raises(UnlearnbenchError, match="longer than the limit"):
        read_audio(tmp_path / "a.wav")


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.floats(0, 3), st.floats(2.6, 3.2), st.sampled_from([16_000, 22_050, 48_000]))
def test_a_prompt_starts_with_the_speech_and_ends_in_a_pause(lead_in, first_phrase, rate):
    pieces = (0 * tone(lead_in, rate), tone(first_phrase, rate), 0 * tone(0.15, rate), tone(4, rate))
    prompt = excerpt(Audio(np.concatenate(pieces), rate), 3.0)
    assert prompt.samples[-50:] == pytest.approx(0)
    assert np.count_nonzero(prompt.samples) / rate == pytest.approx(first_phrase, abs=0.02)
    assert prompt.seconds < first_phrase + 0.35
