"""Mistakes in a request are named before any long work."""

import shutil

import numpy as np
import pytest

from unlearnbench.audio import Audio, wav_bytes
from unlearnbench.cli import main


def refusal(world, capsys, *arguments):
    assert main(world.arguments(*arguments)) == 1
    assert not world.calls
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method=gaurd"], "Unknown method 'gaurd'. Did you mean 'guard'?"),
        (["--backbone=pockit"], "Unknown backbone 'pockit'"),
        (["--benchmark=nope"], "Unknown benchmark 'nope'"),
        (["--corpus=/no/such/folder"], "/no/such/folder does not exist"),
        (["--corpus="], "needs a corpus"),
        (["--benchmark=demo"], "would ignore the corpus"),
        (["--device=tpu"], "no device 'tpu'"),
        (["--plugin=missing.py"], "missing.py is broken"),
        (
            ["--method=guard", "--set=method.sigam=1"],
            "method.sigam for the method 'guard'. Did you mean 'sigma'?",
        ),
        (["--method=guard", "--set=method.sigma=-1"], "Wrong value -1 for method.sigma"),
        (["--method=guard", "--set=method.sigma=.nan"], "Wrong value nan for method.sigma"),
        (["--set=sigma=1"], "Unknown setting 'sigma'"),
        (["--set=backbone.speed=1"], "Unknown setting backbone.speed"),
        (["--set=judges.voice.wieghts=x"], "Unknown setting judges.voice.wieghts"),
        (["--set=judges.words=null"], "has no recogniser judge"),
        (["--set=rewards.speaker.plugin=parrot"], "'parrot' cannot serve as rewards.speaker"),
        (["--set=benchmark.metrics=[sim, eer]"], "Unknown metric 'eer'"),
        (["--set=benchmark.galleries=[150]"], "Too few speakers for a gallery of 150"),
        (["--set=benchmark.forget.speakers=9"], "Too few speakers for 12 forget and retain speakers"),
        (["--set=benchmark.forget.clips=9"], "fewer than 9 evaluation clips"),
        (["--set=benchmark.unheard=[7]"], "unheard speakers 7 are not in"),
    ],
)
def test_a_wrong_request_is_named(world, capsys, arguments, message):
    assert message in refusal(world, capsys, *arguments)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "Cannot read"),
        (b"not audio at all" * 100, "Cannot read"),
        (wav_bytes(Audio(np.zeros(16_000, np.float32), 16_000)), "is silent"),
        (wav_bytes(Audio(np.sin(np.arange(300, dtype=np.float32)), 16_000)), "is shorter than"),
    ],
    ids=["empty", "text", "silent", "short"],
)
def test_an_unusable_clip_is_named(world, capsys, content, message):
    (world.corpus / "104/1/104-1-3.wav").write_bytes(content)
    error = refusal(world, capsys)
    assert "104-1-3.wav" in error
    assert message in error


def test_a_recording_in_two_roles_is_refused(world, capsys):
    shutil.copy(world.corpus / "104/1/104-1-3.wav", world.corpus / "104/1/104-1-4.wav")
    error = refusal(world, capsys)
    assert all(part in error for part in ("104-1-3.wav", "104-1-4.wav", "are the same recording"))


def test_a_text_without_words_is_named(world, capsys):
    (world.corpus / "104/1/104-1.trans.txt").write_text("".join(f"104-1-{n} Hmm.\n" for n in range(9)))
    assert "The texts of 104-1-" in refusal(world, capsys)


def test_a_benchmark_with_fixed_clips_names_those_that_are_missing(world, capsys):
    assert "lacks the subsets dev-clean, test-clean" in refusal(world, capsys, "--benchmark=quick")
    error = refusal(world, capsys, "--benchmark=librispeech")
    assert "lacks 7313 of the 7313 clips" in error


def test_speak_does_not_overwrite_its_prompt(world, capsys):
    prompt = world.corpus / "104/1/104-1-3.wav"
    before = prompt.read_bytes()
    assert main(["speak", "--text=Hello", f"--prompt={prompt}", f"--out={prompt}"]) == 1
    assert "would overwrite the prompt" in capsys.readouterr().err
    assert prompt.read_bytes() == before
