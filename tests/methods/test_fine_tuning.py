import pytest
import torch
from toy_plugins import TONES, Toy, ToySettings, voice_of
from toy_world import figures

from unlearnbench.checkpoint import Checkpoint
from unlearnbench.contracts.backbone import Conditioning, Example
from unlearnbench.contracts.method import Task
from unlearnbench.corpus import by_speaker, read_corpus
from unlearnbench.progress import Progress
from unlearnbench.prompts import Prompter
from unlearnbench_plugins.methods.fine_tuning import loop
from unlearnbench_plugins.methods.fine_tuning.guided import Sgu, Tgu

QUICK = {"steps": 60, "batch": 4, "learning_rate": 0.03, "retain_weight": 0.5}


@pytest.fixture
def task(world):
    (forget, clips), *retain = by_speaker(read_corpus(world.corpus).utterances.values()).items()
    rest = (None, Prompter(3), 0, Checkpoint(world.root / "checkpoint"), Progress(quiet=True))
    return Task(Toy(ToySettings()), {forget: clips}, dict(retain), *rest)


def nearest_speaker(task, voice):
    voices = {
        name: voice_of(torch.from_numpy(own[0].audio().samples))
        for name, own in (task.forget | task.retain).items()
    }
    return min(voices, key=lambda name: (voices[name] - voice).norm())


def test_sgu_answers_a_forget_prompt_with_retain_speech(task):
    examples = [Sgu(loop.FineTuningSettings()).forget_example(task, seed) for seed in range(12)]
    assert {nearest_speaker(task, e.conditioning.tensors["voice"]) for e in examples} == set(task.forget)
    answers = {nearest_speaker(task, example.target[0]) for example in examples}
    assert len(answers) > 3
    assert answers <= set(task.retain)


def test_the_loss_leaves_out_the_prompts_frames():
    toy, conditioning = Toy(ToySettings()), Conditioning(3, {"voice": torch.ones(TONES)}, prompt_frames=1)
    plain, first, last = (
        torch.tensor(rows)[:, None].expand(3, TONES) for rows in ([0.0, 0, 0], [9.0, 0, 0], [0.0, 0, 9])
    )
    losses = [
        loop.example_loss(toy, Example(conditioning, target), True, 0) for target in (plain, first, last)
    ]
    assert losses[0] == losses[1] < losses[2]


def test_tgus_targets_come_from_the_frozen_unprompted_teacher(task, monkeypatch):
    method, seen = Tgu(loop.FineTuningSettings(**QUICK)), {}
    make = method.forget_example

    def watch(task, seed):
        assert all(torch.equal(p, torch.eye(TONES) / 2) for p in task.backbone.decoder.parameters())
        return seen.setdefault(seed, make(task, seed))

    monkeypatch.setattr(method, "forget_example", watch)
    tuned = method.fit(task).tensors
    assert not torch.equal(tuned["0.weight"], task.backbone.decoder[0].weight)
    assert 25 < len(seen) < 75  # a fifth of 240 examples
    # With no prompt the toy has no voice but its noise; a speaker's spread is about 1.
    assert all(e.target.std() < 0.3 < e.conditioning.tensors["voice"].std() for e in seen.values())


def test_a_resumed_fit_ends_with_the_same_weights(task, monkeypatch):
    method = Sgu(loop.FineTuningSettings(**QUICK | {"steps": 6}))
    whole, accumulate, steps = method.fit(task), method._accumulate, []

    def interrupted(task, weights, step):
        steps.append(step)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return accumulate(task, weights, step)

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(method, "_accumulate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        method.fit(task)
    resumed = method.fit(task)
    assert steps == [0, 1, 2, 3, 3, 4, 5]
    torch.testing.assert_close(resumed.tensors, whole.tensors, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["sgu", "tgu"])
def test_forget_speakers_lose_more_than_retain_speakers(world, name):
    settings = {"method": QUICK, "benchmark.forget.speakers": 2, "benchmark.update_cost": True}
    found = figures(world.run(name, settings))
    forget, retain = (
        found["none", "sim", split] - found[name, "sim", split] for split in ("forget", "retain")
    )
    assert forget > retain + 0.1
    assert found[name, "update-parameters", "forget"] == 2 * TONES**2
