"""FireRedTTS's side of the backbone contract, under small random weights."""

import shutil

import pytest
import torch

for library in ("transformers", "wetext", "inflect"):
    pytest.importorskip(library)

from small_fireredtts import write_small_weights  # noqa: E402
from token_tts_contract import PROMPT, TEXT, TokenTTSContract, context  # noqa: E402

from unlearnbench.contracts.backbone import Prompt  # noqa: E402
from unlearnbench.errors import UnlearnbenchError  # noqa: E402
from unlearnbench.flow import sample  # noqa: E402
from unlearnbench_plugins.backbones.fireredtts import language_model  # noqa: E402
from unlearnbench_plugins.backbones.fireredtts.backbone import FireRedTTS, FireRedTTSSettings  # noqa: E402
from unlearnbench_plugins.backbones.fireredtts.text import normalise  # noqa: E402
from unlearnbench_plugins.backbones.fireredtts.vowels import synthetic_vowels  # noqa: E402


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return write_small_weights(tmp_path_factory.mktemp("fireredtts"))


@pytest.fixture(scope="module")
def build(settings):
    return lambda **changes: FireRedTTS(FireRedTTSSettings(**settings | changes))


@pytest.fixture(scope="module")
def model(build):
    return build()


@pytest.fixture
def folder(settings, tmp_path):
    return shutil.copytree(settings["weights"], tmp_path / "weights")


class TestContract(TokenTTSContract):
    checkpoints = ("fireredtts_gpt.pt", "fireredtts_token2wav.pt", "fireredtts_speaker.bin")
    stop_bias = ("mel_head.bias", language_model.STOP)


def test_speech_that_never_ends_is_reported(model, monkeypatch):
    monkeypatch.setattr(language_model, "MAX_CODES", 3)
    with pytest.raises(UnlearnbenchError, match="did not finish 'Good day' within its limit of 25 s"):
        model.condition(PROMPT, TEXT, 0)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Part 2 * * ends _here_", "part two ends here."),
        ("See http://example.org/a/2.0/.", "see http"),
        ("Wake me at 9 a.m. sharp", "nine"),
        (f"Dial é{50 * '9'}", "nine"),
    ],
)
def test_awkward_text_keeps_its_words(text, words):
    assert words in normalise(text)
    assert not any(character.isdigit() for character in normalise(text))


def test_the_transcript_is_not_needed(model):
    assert not model.needs_transcript
    assert torch.equal(context(model, Prompt(PROMPT.audio)), context(model, PROMPT))


def test_recorded_speech_makes_no_example(model):
    assert not model.has_examples
    with pytest.raises(UnlearnbenchError, match="have not released the tokenizer"):
        model.example(PROMPT, PROMPT.audio, TEXT, 0)


def test_a_generated_example_keeps_the_prompts_conditioning_and_changes_the_voice(model):
    example = model.unprompted_example(PROMPT, TEXT, 0)
    assert torch.equal(example.conditioning.tensors["context"], context(model, PROMPT))
    cloned = sample(model, example.conditioning, 0)[0]
    assert example.target.shape == cloned.shape
    assert not torch.allclose(example.target, cloned, atol=1e-3)


def test_synthetic_voices_are_usable_prompts_of_different_pitch():
    periods = set()
    for seed in range(3):
        audio = synthetic_vowels(torch.Generator().manual_seed(seed))
        assert audio.defect() is None
        vowel = torch.tensor(audio.cut(0.1, 0.05).samples)
        periods.add(max(range(50, 220), key=lambda lag: vowel[lag:] @ vowel[:-lag]))
    assert len(periods) == 3
