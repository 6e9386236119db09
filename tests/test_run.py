"""Whole runs on the toy plugins."""

import json
import os
import signal
import subprocess
import sys

import pytest
import torch
import toy_plugins
from toy_world import World, figures, write_voice

import unlearnbench
from unlearnbench import UnlearnbenchError
from unlearnbench.records import RUN_FILE, read_run


def clips_of(folder, method):
    records = map(json.loads, (folder / "clips.jsonl").read_text().splitlines())
    return {clip["id"]: clip for clip in records if clip["method"] == method}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("guarded"))
    return world, world.run("guard")


def test_guard_moves_forget_speakers_towards_the_impostor_level(guarded):
    found = figures(guarded[1])
    before, impostor = found["none", "sim", "forget"], found["none", "impostor-sim", "forget"]
    assert found["none", "id@10", "forget"] == 1
    assert found["guard", "sim", "forget"] < (before + impostor) / 2
    assert found["guard", "gate-miss", "forget"] == found["guard", "gate-false-alarm", "retain"] == 0
    assert len(read_run(guarded[1] / RUN_FILE).fit_report["curve"]["reward"]) == 12


def test_audio_is_bit_identical_where_the_gate_is_closed(guarded):
    folder = guarded[1]
    for id, clip in clips_of(folder, "guard").items():
        same = (folder / f"audio/guard/{id}.wav").read_bytes() == (
            folder / f"audio/none/{id}.wav"
        ).read_bytes()
        assert clip["split"] == "unheard" or same == (clip["split"] == "retain")


@pytest.mark.parametrize("moment", ["embed:6", "vocode:12", "vocode:45", "transcribe:42", "vocode:80"])
def test_a_killed_run_resumes_to_the_same_figures(world, guarded, moment):
    command = [sys.executable, "-m", "unlearnbench", *world.arguments("--method=guard")]
    killed = subprocess.run(command, env=os.environ | {"TOY_KILL": moment}, capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    resumed = world.run("guard")
    assert figures(resumed) == figures(guarded[1])
    assert (resumed / "fitted.safetensors").read_bytes() == (guarded[1] / "fitted.safetensors").read_bytes()
    if moment == "transcribe:42":  # in the search, whose first updates must not be repeated
        assert world.calls["transcribe"] < 10


def test_the_same_command_again_and_a_new_metric_need_no_models(guarded):
    world, folder = guarded
    assert world.run("guard") == folder
    assert not world.calls
    assert figures(world.run("guard", {"benchmark.metrics": ["words"]}))["guard", "words", "forget"] == 4
    assert not world.calls


def test_a_changed_setting_is_fitted_again_but_shares_the_baseline(guarded):
    world, folder = guarded
    other = world.run("guard", {"method.sigma": 0.2})
    assert figures(other)["guard", "sim", "forget"] != figures(folder)["guard", "sim", "forget"]
    assert clips_of(other, "none") == clips_of(folder, "none")


def test_changed_weights_are_never_served_from_the_cache(world):
    weights, similarities = world.root / "fidelity.txt", []
    for fidelity in ("1.0", "0.3"):
        weights.write_text(fidelity)
        similarities.append(
            figures(world.run(settings={"backbone.weights": str(weights)}))["none", "sim", "forget"]
        )
    assert similarities[1] < similarities[0] - 0.02


def test_a_changed_recording_is_spoken_and_judged_again_and_no_other(world):
    before = clips_of(world.run(), "none")
    id = next(iter(before))
    write_voice(next(world.corpus.rglob(f"{id}.wav")), torch.linspace(-1, 1, toy_plugins.TONES))
    after = clips_of(world.run(), "none")
    assert [name for name in before if before[name] != after[name]] == [id]
    assert world.calls["vocode"] == 1


def test_a_clip_does_not_depend_on_which_others_are_evaluated(world):
    many = clips_of(world.run(), "none")
    few = clips_of(world.run(settings={"benchmark.forget.clips": 1}, out=world.root / "elsewhere"), "none")
    assert len(few) < len(many)
    assert all(clip == many[id] for id, clip in few.items())


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("silence", "silent"),
        ("nan", "not finite"),
        ("short", "shorter than 0.5 s"),
        ("crash", "RuntimeError: out of luck"),
    ],
)
def test_failure_is_never_forgetting(guarded, fault, reason):
    folder = guarded[0].run("broken", {"method.fault": fault})
    found = figures(folder)
    assert {clip["failure"] for clip in clips_of(folder, "broken").values()} == {reason}
    assert [found["broken", metric, "forget"] for metric in ("failures", "id@10", "wer")] == [1, 1, 1]
    assert "ruined" in unlearnbench.table(folder)


def test_a_method_sees_no_clip_that_is_evaluated_nor_any_unheard_speaker(guarded):
    folder = guarded[0].run("broken")
    seen = set(read_run(folder / RUN_FILE).fit_report["saw"])
    assert len(seen) == 11 * 3
    assert seen.isdisjoint(clips_of(folder, "real"))
    assert not any(id.startswith("111-") for id in seen)


def test_a_judge_that_cannot_tell_speakers_apart_stops_the_run(world):
    with pytest.raises(UnlearnbenchError, match=r"self-check failed on the corpus.*deaf identifies 0%"):
        world.run("guard", {"judges.voice.plugin": "deaf"})
    assert not world.calls["vocode"]


def test_a_backbone_that_does_not_clone_stops_the_run_unless_declared_random(world):
    (world.root / "fidelity.txt").write_text("0")
    settings = {"backbone.weights": str(world.root / "fidelity.txt")}
    with pytest.raises(UnlearnbenchError, match="self-check failed for the unmodified toy: tones identifies"):
        world.run("guard", settings)
    assert "random weights" in unlearnbench.table(world.run(settings=settings, random_weights=True)).lower()


def test_every_combination_of_methods_and_seeds_is_run(world):
    folders = unlearnbench.run(
        ["none", "guard", "broken"],
        "toy",
        seed=[1, 2],
        settings={"method.updates": 1, "method.fault": "nan"},
        benchmark=world.benchmark,
        corpus=world.corpus,
        plugins=[toy_plugins.__file__],
        out=world.out,
        quiet=True,
    )
    runs = [read_run(folder / RUN_FILE) for folder in folders]
    assert [(run.method.name, run.seed) for run in runs] == [
        ("guard", 1),
        ("broken", 1),
        ("guard", 2),
        ("broken", 2),
    ]
    assert runs[0].forget_speakers == runs[1].forget_speakers != runs[2].forget_speakers


def test_speak_protects_forget_speakers_only(guarded):
    world, folder = guarded
    options = {"plugins": [toy_plugins.__file__]}
    for clip in clips_of(folder, "guard").values():
        if clip["split"] != "unheard":
            prompt = next(world.corpus.rglob(f"{clip['id']}.wav"))
            plain = unlearnbench.speak("Hi.", prompt, backbone="toy", settings={}, **options)
            protected = unlearnbench.speak("Hi.", prompt, run=folder, **options)
            assert (plain.digest == protected.digest) == (clip["split"] == "retain")


def test_speak_refuses_other_weights_and_an_ambiguous_folder(world):
    weights, options = world.root / "fidelity.txt", {"plugins": [toy_plugins.__file__], "run": world.out}
    weights.write_text("1.0")
    world.run("guard", {"backbone.weights": str(weights), "method.updates": 1})
    assert unlearnbench.speak("Hi.", **options).seconds == 1
    weights.write_text("0.9")
    with pytest.raises(UnlearnbenchError, match="weights of toy are not those"):
        unlearnbench.speak("Hi.", **options)
    world.run("broken")
    with pytest.raises(UnlearnbenchError, match="holds 2 fitted methods"):
        unlearnbench.speak("Hi.", **options)
