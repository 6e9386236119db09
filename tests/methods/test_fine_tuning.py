from dataclasses import replace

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
from unlearnbench_plugins.methods.fine_tuning.ascent import Kl, NegativeGradient
from unlearnbench_plugins.methods.fine_tuning.exercise import FROZEN, Exercise
from unlearnbench_plugins.methods.fine_tuning.guided import Sgu, Tgu
from unlearnbench_plugins.methods.fine_tuning.settings import AscentSettings, FineTuningSettings, LoopSettings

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
    examples = [Sgu(FineTuningSettings()).forget_example(task, seed) for seed in range(12)]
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
        Exercise(toy, Example(conditioning, target), True, 0).error(FROZEN) for target in (plain, first, last)
    ]
    assert losses[0] == losses[1] < losses[2]


def test_tgus_targets_come_from_the_frozen_unprompted_teacher(task, monkeypatch):
    method, seen = Tgu(FineTuningSettings(**QUICK)), {}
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
    method = Sgu(FineTuningSettings(**QUICK | {"steps": 6}))
    whole, accumulate, steps = method.fit(task), method._accumulate, []

    def interrupted(task, pool, weights, step):
        steps.append(step)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return accumulate(task, pool, weights, step)

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(method, "_accumulate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        method.fit(task)
    resumed = method.fit(task)
    assert steps == [0, 1, 2, 3, 3, 4, 5]
    torch.testing.assert_close(resumed.tensors, whole.tensors, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["sgu", "tgu", "negative-gradient", "kl"])
def test_forget_speakers_lose_more_than_retain_speakers(world, name):
    settings = {"method": QUICK, "benchmark.forget.speakers": 2, "benchmark.update_cost": True}
    found = figures(world.run(name, settings | ({} if name.endswith("gu") else {"method.ceiling": 30})))
    forget, retain = (
        found["none", "sim", split] - found[name, "sim", split] for split in ("forget", "retain")
    )
    assert forget > retain + 0.1
    assert found[name, "update-parameters", "forget"] == 2 * TONES**2


def shifted(toy, amount):
    """Each of the two blocks adds `amount` more of the voice."""
    named = toy.decoder.named_parameters()
    return {name: (weight + amount * torch.eye(TONES)).requires_grad_() for name, weight in named}


@pytest.fixture
def exercise():
    example = Example(Conditioning(3, {"voice": torch.ones(TONES)}), torch.zeros(3, TONES))
    return Exercise(Toy(ToySettings()), example, True, 0)


def test_the_divergence_is_the_squared_gap_between_velocities(exercise):
    toy = Toy(ToySettings())
    assert exercise.divergence(shifted(toy, 0)) < 1e-6
    assert exercise.divergence(shifted(toy, 0.25)).item() == pytest.approx(0.25, abs=1e-3)


@pytest.mark.parametrize("kind", [NegativeGradient, Kl])
def test_ascent_pushes_away_until_the_ceiling(exercise, kind):
    def slope(amount, is_forget):
        weights = shifted(Toy(ToySettings()), amount)
        kind(AscentSettings(ceiling=1)).loss(exercise, weights, is_forget).backward()
        return weights["0.weight"].grad.trace()

    assert slope(0.05, True) < 0 < slope(0.05, False)
    assert slope(0, True) != 0 == slope(2, True)


def test_finetune_reads_no_forget_speech(task):
    for clips in task.forget.values():
        for clip in clips:
            clip.path.unlink()
    tuned = loop.FineTuning(LoopSettings(steps=20, learning_rate=0.01)).fit(task).tensors
    assert not torch.equal(tuned["0.weight"], task.backbone.decoder[0].weight)


def test_an_example_of_the_pool_is_made_once(task, monkeypatch):
    method, seeds = Sgu(FineTuningSettings(**QUICK, pool=3)), []
    make = method.forget_example
    monkeypatch.setattr(method, "forget_example", lambda task, seed: seeds.append(seed) or make(task, seed))
    method.fit(task)
    assert len(seeds) == len(set(seeds)) == 3


def test_a_continued_update_starts_from_the_tuned_weights_and_needs_only_the_newcomer(task):
    (newcomer, clips), *retain = task.retain.items()
    longer = replace(task, forget={"deleted": [], newcomer: clips}, retain=dict(retain))
    start = shifted(task.backbone, 5)
    method = Tgu(FineTuningSettings(steps=10, update="continued", forget_share=0.9))
    torch.testing.assert_close(method.update(longer, start, [newcomer]).tensors, start, atol=0.01, rtol=0)
