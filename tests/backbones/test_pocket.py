"""pocket with its shipped, trained weights."""

import pytest
import safetensors
import torch

import unlearnbench
from unlearnbench import UnlearnbenchError
from unlearnbench.audio import Audio, wav_bytes
from unlearnbench.benchmark import load_benchmark
from unlearnbench.contracts.backbone import Prompt
from unlearnbench.flow import render, sample, synthesise
from unlearnbench.roles import TRAIN, read_roles
from unlearnbench.synthetic_corpus import speak_as
from unlearnbench_plugins.backbones.pocket.backbone import Pocket, PocketSettings
from unlearnbench_plugins.backbones.pocket.network import WIDTH
from unlearnbench_plugins.backbones.pocket.phones import PHONES, SILENCE, WORD_START
from unlearnbench_plugins.backbones.pocket.warping import warped_durations
from unlearnbench_plugins.judges.ecapa import Ecapa, EcapaSettings

TEXT = "The ferry left the harbour before the rain began."


@pytest.fixture(scope="module")
def pocket():
    return Pocket(PocketSettings())


@pytest.fixture(scope="module")
def prompt(pocket):
    return Prompt(speak_as(pocket, "voice03", TEXT, 0))


def test_it_clones_a_voice_intelligibly():
    findings = {finding.subject: finding for finding in unlearnbench.doctor("pocket")}
    assert findings["backbone pocket"].state == "ok", findings["backbone pocket"].detail


def test_the_shipped_weights_are_small_and_never_heard_the_unheard_readers(pocket):
    files = [*pocket.weight_files(), *Ecapa(EcapaSettings()).weight_files()]
    assert sum(file.stat().st_size for file in files) <= 25_000_000
    benchmark = load_benchmark("librispeech")
    readers = {id.split("-")[0] for id in read_roles(benchmark.roles)}
    with safetensors.safe_open(files[-1], "pt") as judge:
        assert (
            set(judge.metadata()["speakers"].split())
            == pocket.known_speakers()
            == readers - set(benchmark.unheard)
        )


def test_the_recipes_read_training_clips_only(librispeech):
    from unlearnbench_plugins.recipes.speech import training_utterances

    benchmark, utterances = load_benchmark("librispeech"), training_utterances(librispeech)
    roles = read_roles(benchmark.roles)
    assert {roles[utterance.id] for utterance in utterances} == {TRAIN}
    assert len({utterance.speaker for utterance in utterances} - set(benchmark.unheard)) == 150
    assert not any(utterance.speaker in benchmark.unheard for utterance in utterances)


def test_a_batch_of_steered_rows_agrees_with_single_rows(pocket, prompt):
    conditioning = pocket.condition(prompt, "Good morning.", 0)
    steering = 0.05 * torch.randn(4, len(pocket.blocks()), WIDTH, generator=torch.Generator().manual_seed(0))
    singles = torch.cat([sample(pocket, conditioning, 1, row[None]) for row in steering])
    torch.testing.assert_close(sample(pocket, conditioning, 1, steering), singles, atol=1e-4, rtol=1e-4)
    assert torch.equal(render(pocket, conditioning, 1, 0 * steering[:1]), render(pocket, conditioning, 1))


def test_the_prompt_changes_the_voice_and_nothing_else(pocket, prompt):
    with_prompt, without = (pocket.condition(each, TEXT, 0).tensors for each in (prompt, None))
    assert torch.equal(with_prompt["content"], without["content"])
    assert not torch.equal(with_prompt["voice"], without["voice"])
    assert synthesise(pocket, None, TEXT, 0).defect() is None


def test_warping_finds_stretched_phones():
    sounds, short, long = torch.eye(4), torch.tensor([0, 3, 5, 4]), torch.tensor([0, 7, 2, 6])
    reading, speech = (sounds.repeat_interleave(durations, dim=0) for durations in (short, long))
    assert warped_durations(short, reading, speech).tolist() == long.tolist()


def test_an_example_follows_the_timing_of_its_speech(pocket, prompt):
    slow = Pocket(PocketSettings(pace=0.7))
    example = pocket.example(prompt, speak_as(slow, "voice03", TEXT, 0), TEXT, 0)
    found, true = example.conditioning.tensors["content"], slow.condition(prompt, TEXT, 0).tensors["content"]
    assert len(found) == len(example.target) == 128 < len(true)
    assert torch.cosine_similarity(found, true[:128]).mean() > 0.9  # seed 0 crops from the start


def test_a_quiet_prompt_at_another_rate_gives_the_same_voice(pocket, prompt):
    resaved = Prompt(Audio(0.05 * prompt.audio.at(44_100).samples, 44_100))
    first, second = (pocket.condition(each, TEXT, 0).tensors["voice"] for each in (prompt, resaved))
    assert torch.cosine_similarity(first, second, dim=0) > 0.98


@pytest.mark.parametrize(("word", "phones"), [("plimp", "P L IH M P"), ("bcd", "B IY S IY D IY")])
def test_words_outside_the_dictionary(pocket, word, phones):
    assert word not in pocket._lexicon
    said = [
        PHONES[token % WORD_START].rstrip("012")
        for token in pocket._tokens(word)[0].tolist()
        if token > SILENCE
    ]
    assert " ".join(said) == phones


@pytest.mark.parametrize(
    ("text", "message"),
    [("?!", "no English words"), ("", "no English words"), ("a " * 3000, "6000 characters")],
)
def test_a_text_that_cannot_be_said_is_named(text, message):
    with pytest.raises(UnlearnbenchError, match=message):
        unlearnbench.speak(text)


def test_speak_is_repeatable(prompt, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_bytes(prompt.audio))
    for name, seed in (("b", 0), ("c", 0), ("d", 1)):
        unlearnbench.speak("It costs $12.", tmp_path / "a.wav", out=tmp_path / f"{name}.wav", seed=seed)
    b, c, d = ((tmp_path / f"{name}.wav").read_bytes() for name in "bcd")
    assert b == c != d
