"""Every method on pocket's own weights, with the toy judges and a few synthetic voices."""

from dataclasses import replace

import pytest
import torch
import toy_plugins
from small_runs import METHODS, SMALL_RUN
from toy_world import figures

import unlearnbench
from unlearnbench.audio import wav_bytes
from unlearnbench.checkpoint import Checkpoint
from unlearnbench.contracts.backbone import Training
from unlearnbench.corpus import Utterance
from unlearnbench.progress import Progress
from unlearnbench.synthetic_corpus import speak_as
from unlearnbench_plugins.backbones.pocket.backbone import Pocket, PocketSettings
from unlearnbench_plugins.recipes import loop, pocket_training


def test_every_method_completes(world):
    options = {"benchmark": world.benchmark, "corpus": world.corpus, "out": world.out, "quiet": True}
    settings = SMALL_RUN | {"backbone.vocoder_rounds": 1, "benchmark.clips.enrolment": 1}
    methods = [*METHODS, "retrain"]
    folders = unlearnbench.run(
        methods, settings=settings, plugins=[toy_plugins.__file__], random_weights=True, **options
    )
    for method, folder in zip(methods, folders, strict=True):
        assert figures(folder)[method, "failures", "forget"] == 0
        assert len({path.read_bytes() for path in folder.glob("audio/*/*.wav")}) == 4, method


def test_retraining_starts_from_scratch_and_resumes_to_the_same_weights(tmp_path, monkeypatch):
    pocket, text = (
        Pocket(PocketSettings(vocoder_rounds=1)),
        "We crossed the old bridge and followed the river down to the sea.",
    )
    speech = [
        Utterance(f"{voice}-1-1", voice, text, tmp_path / f"{voice}.wav") for voice in pocket.voices()[:2]
    ]
    for clip in speech:
        clip.path.write_bytes(wav_bytes(speak_as(pocket, clip.speaker, text, 0)))
    monkeypatch.setattr(pocket, "_facts", lambda: {"steps": "2", "batch": "4"})
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    training = Training(None, "fp32", 1, Checkpoint(tmp_path / "whole"), Progress(quiet=True))
    whole, losses, calls = pocket.train_anew(speech, training), pocket_training.Lessons.losses, []

    def interrupted(lessons, rows):
        calls.append(rows)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return losses(lessons, rows)

    monkeypatch.setattr(pocket_training.Lessons, "losses", interrupted)
    training = replace(training, checkpoint=Checkpoint(tmp_path / "resumed"))
    with pytest.raises(KeyboardInterrupt):
        pocket.train_anew(speech, training)
    torch.testing.assert_close(pocket.train_anew(speech, training), whole, rtol=0, atol=0)
    assert len(calls) == 3
    new, old = (model.decoder.entry.weight.flatten() for model in (pocket.holding(whole), pocket))
    assert abs(torch.cosine_similarity(new, old, dim=0)) < 0.05
