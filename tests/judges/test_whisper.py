import pytest
import torch
import whisper
from judges.signals import hum
from parity import randomise_by_name
from pydantic import ValidationError
from transformers import WhisperConfig, WhisperForConditionalGeneration

from unlearnbench.contracts.judge import JUDGE_RATE
from unlearnbench.errors import UnlearnbenchError
from unlearnbench.weights import WeightsUnavailableError
from unlearnbench.words import word_errors
from unlearnbench_plugins.judges.whisper import Whisper, WhisperSettings
from unlearnbench_plugins.judges.whisper_decoding import encode

UTTERANCES = ("1089-134691-0004", "1089-134686-0026", "2094-142345-0032")


def load_tiny(**settings):
    judge = Whisper(WhisperSettings(weights="openai/whisper-tiny", **settings))
    try:
        judge.weight_files()
    except WeightsUnavailableError as error:
        pytest.skip(str(error))
    return judge


def error_rate(references, hypotheses):
    errors = word_errors(" ".join(references), " ".join(hypotheses))
    return errors.edits / errors.words


def save_random_model(folder, vocabulary=51865, mels=80):
    """A small model as transformers publishes it, in half precision like the largest ones."""
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 64}
    config = WhisperConfig(
        vocab_size=vocabulary,
        num_mel_bins=mels,
        d_model=16,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
    )
    model = randomise_by_name(WhisperForConditionalGeneration(config)).eval().half()
    model.save_pretrained(folder)
    return model.float()


def test_a_batch_of_recorded_speech_equals_the_librarys_decoding_of_each_clip(recording):
    judge = load_tiny()
    clips, texts = zip(*map(recording, UTTERANCES), strict=True)
    options = whisper.DecodingOptions(language="en", without_timestamps=True, fp16=False)
    mels = [whisper.log_mel_spectrogram(whisper.pad_or_trim(clip)) for clip in clips]
    found = judge.transcribe(clips)
    assert found == [whisper.decode(judge.model, mel, options).text for mel in mels]
    assert error_rate(texts, found) < 0.2


def test_a_shortened_window_is_accurate_on_recorded_speech(recording):
    clips, texts = zip(*map(recording, UTTERANCES), strict=True)
    assert error_rate(texts, load_tiny(window_seconds=15).transcribe(clips)) < 0.2


def test_speech_after_thirty_seconds_is_heard(recording):
    (first, first_text), (last, last_text) = map(recording, UTTERANCES[:2])
    clip = torch.cat([first, torch.zeros(31 * JUDGE_RATE - len(first)), last])
    assert error_rate([first_text, last_text], load_tiny().transcribe([clip])) < 0.25


def test_labels_name_the_size_and_the_window():
    judge = load_tiny()
    assert (judge.label, load_tiny(window_seconds=7.5).label) == ("whisper-tiny", "whisper-tiny-7.5s")
    assert "model" not in vars(judge)


@pytest.mark.parametrize(
    ("vocabulary", "mels"), [(51864, 80), (51865, 80), (51866, 128)], ids=["en", "multilingual", "large-v3"]
)
def test_each_family_agrees_with_transformers_under_random_weights(vocabulary, mels, tmp_path):
    reference = save_random_model(tmp_path, vocabulary, mels)
    judge = Whisper(WhisperSettings(weights=str(tmp_path)))
    mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(hum(1)), mels)[None]
    tokens = torch.tensor([[50257, 11, 900]])
    with torch.no_grad():
        wanted = reference(mel, decoder_input_ids=tokens).logits
    torch.testing.assert_close(
        judge.model.decoder(tokens, encode(judge.model, mel)), wanted, atol=1e-4, rtol=0
    )
    assert len(judge.transcribe([hum(0.5)])) == 1


def test_each_clip_has_its_own_window_and_token_limit(tmp_path):
    save_random_model(tmp_path)
    judge = Whisper(WhisperSettings(weights=str(tmp_path), window_seconds=2))
    clips = [hum(0.5, 1), 50 * hum(2, 2), hum(3.5, 3), hum(1, 4).double()]
    assert judge.transcribe(clips) == [judge.transcribe([clip])[0] for clip in clips]

    # Random weights never end a sentence, so they run into the limit.
    steps = []
    with judge.model.decoder.register_forward_hook(lambda _, inputs, output: steps.append(len(output))):
        judge.transcribe(clips[:2])
    assert steps == [2] * 14 + [1] * 12


def test_a_clip_that_outgrows_the_window_is_encoded_whole(tmp_path):
    save_random_model(tmp_path)
    judge = Whisper(WhisperSettings(weights=str(tmp_path), window_seconds=1))
    frames = []
    with judge.model.encoder.ln_post.register_forward_hook(lambda *call: frames.append(call[2].shape[1])):
        judge.transcribe([hum(0.5), hum(2.2)])
    assert sorted(frames) == [50, 150]


@pytest.mark.parametrize("content", ["", "[]", '{"hidden_size": 768}'])
def test_another_models_configuration_is_named(content, tmp_path):
    (tmp_path / "config.json").write_text(content)
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(UnlearnbenchError, match=r"config\.json is not the configuration of a Whisper"):
        Whisper(WhisperSettings(weights=str(tmp_path))).transcribe([hum(1)])


@pytest.mark.parametrize("seconds", [0, 31])
def test_an_impossible_window_is_refused(seconds):
    with pytest.raises(ValidationError):
        WhisperSettings(window_seconds=seconds)
