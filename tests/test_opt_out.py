import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import toy_plugins
from safetensors.torch import load_file
from toy_world import figures, write_voice

import unlearnbench
from unlearnbench import UnlearnbenchError
from unlearnbench.audio import Audio, read_audio, wav_bytes
from unlearnbench.cli import main
from unlearnbench.records import RUN_FILE, read_run

PLUGINS = {"plugins": [toy_plugins.__file__]}
TRUS = {"method.steered_steps": "all", "method.block_spread": 2, "backbone.fading": 1}


def stranger(world, number):
    generator = torch.Generator().manual_seed(50 + number)
    voice = torch.randn(toy_plugins.TONES, generator=generator)
    paths = [world.root / f"stranger {number}-{take}.wav" for take in range(4)]
    for path in paths:
        write_voice(path, voice + 0.1 * torch.randn(voice.shape, generator=generator))
    return paths


def retained(world, folder):
    name = min({str(id) for id in range(100, 111)} - set(read_run(folder / RUN_FILE).forget_speakers))
    return name, sorted(world.corpus.glob(f"{name}/1/*.wav"))


def is_changed(folder, prompt):
    settings = {"backbone": read_run(folder / RUN_FILE).backbone.settings}
    plain = unlearnbench.speak("Hello.", prompt, backbone="toy", settings=settings, **PLUGINS)
    return unlearnbench.speak("Hello.", prompt, run=folder, **PLUGINS).digest != plain.digest


def forget(folder, audio, **options):
    return unlearnbench.forget(folder, audio, quiet=True, **PLUGINS, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


@pytest.mark.parametrize("method", ["guard", "trus", "prompt-swap"])
def test_a_newcomer_is_protected_without_the_corpus_and_no_one_else_is(world, method):
    folder = world.run(method, TRUS if method == "trus" else {})
    first = read_run(folder / RUN_FILE).forget_speakers[0]
    kept = world.corpus.rename(world.root / "elsewhere")
    (other, *_), (*given, held_out) = stranger(world, 1), stranger(world, 0)
    before = contents(folder)
    assert forget(folder, given).forget_speakers == 5
    assert before.items() < contents(folder).items()
    for path in given:
        path.unlink()
    moved = shutil.move(folder, world.root / "moved")
    assert forget(moved, other).forget_speakers == 6
    assert is_changed(moved, held_out)
    assert is_changed(moved, next(kept.glob(f"{first}/1/*.wav")))
    world.corpus = kept
    assert not is_changed(moved, retained(world, moved)[1][0])


def test_a_retain_speaker_is_known_by_voice_and_stops_lending_it(world, capsys):
    folder = world.run("prompt-swap")
    name, (*given, held_out) = retained(world, folder)
    assert f"samples.{name}" in load_file(folder / "fitted.safetensors")
    assert (
        main(
            [
                "forget",
                f"--run={world.out}",
                f"--plugin={toy_plugins.__file__}",
                "--audio",
                *map(str, given[:3]),
            ]
        )
        == 0
    )
    assert f"The retain speaker {name} seems to be the same person" in capsys.readouterr().out
    assert is_changed(folder, held_out)
    assert f"samples.{name}" not in load_file(folder / "updated.safetensors")


def test_a_fine_tuned_method_is_fitted_for_the_newcomer_too(world):
    settings = {"method": {"steps": 40, "batch": 4, "learning_rate": 0.03}, "benchmark.forget.speakers": 1}
    folder = world.run("tgu", settings)
    name, clips = retained(world, folder)

    def voice():
        said = unlearnbench.speak("Hello.", clips[0], run=folder, **PLUGINS)
        return toy_plugins.voice_of(torch.from_numpy(said.samples)).norm()

    before = voice()
    assert forget(folder, clips[1], speaker=name).cost["update-parameters"] == 2 * toy_plugins.TONES**2
    assert voice() < 0.7 * before


def test_the_same_request_twice_adds_one_speaker(world):
    folder, given = world.run("noise"), stranger(world, 0)
    assert forget(folder, given).speaker == (again := forget(folder, given[::-1])).speaker
    assert again.forget_speakers == 5


def test_two_requests_at_once_both_stand(world):
    folder = world.run("noise")
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda number: forget(folder, stranger(world, number)), range(2)))
    assert sorted(each.forget_speakers for each in done) == [5, 6]


def test_a_long_recording_is_cut_and_its_pauses_are_left_out(world):
    folder, takes = world.run("noise"), [read_audio(path).samples for path in stranger(world, 0)]
    hum = 1e-3 * np.random.default_rng(0).standard_normal(4 * toy_plugins.RATE, np.float32)
    samples = np.concatenate([*takes, hum, *takes[::-1]])
    (path := world.root / "long.wav").write_bytes(wav_bytes(Audio(samples, toy_plugins.RATE)))
    forget(folder, path)
    assert len(list(folder.glob("opt-outs/*.wav"))) == 2


def test_a_gate_that_stays_closed_changes_nothing(world):
    folder = world.run("noise", {"method.gate_steps": 1, "method.gate_threshold": 0.99})
    before = contents(folder)
    with pytest.raises(UnlearnbenchError, match="not added: the updated gate misses 4 of their 4 clips"):
        forget(folder, stranger(world, 0))
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("method", "settings", "options", "message"),
    [
        ("none", {}, {}, "only the unmodified backbone"),
        ("noise", {"method.gate": "oracle"}, {}, "holds an oracle"),
        ("noise", {}, {"speaker": "../up"}, "must be up to 64 letters"),
        ("noise", {}, {"audio": "missing.wav"}, "Cannot read missing.wav"),
        ("noise", {}, {"audio": []}, "at least one recording"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(world, method, settings, options, message):
    folder = world.run(method, settings)
    before = contents(folder)
    with pytest.raises(UnlearnbenchError, match=message):
        forget(folder, **{"audio": stranger(world, 0)} | options)
    assert contents(folder) == before


def test_a_sequential_run_scores_the_earlier_speakers_again(world):
    settings = {"sequential": True, "update_cost": True, "metrics": ["sim", "sequence"]}
    found = figures(folder := world.run("prompt-swap", {"benchmark": settings}))
    for request in (2, 3, 4):
        for group in ("earlier", "newest"):
            name = f"{group}-sim-after-{request}"
            assert found["prompt-swap", name, "forget"] < 0.6 < found["none", name, "forget"]
    parts = [found["prompt-swap", f"{group}-sim-after-4", "forget"] for group in ("earlier", "newest")]
    assert found["prompt-swap", "sim", "forget"] == pytest.approx((3 * parts[0] + parts[1]) / 4)
    assert found["prompt-swap", "sim-after-4", "retain"] == found["prompt-swap", "sim", "retain"]
    costs = {f.metric: f.n for f in read_run(folder / RUN_FILE).figures if f.metric.startswith("update-")}
    assert costs == {
        f"update-{name}": 3 for name in ("parameters", "minutes", "megabytes", "memory-gigabytes")
    }


def test_forget_speakers_can_be_ones_that_the_backbone_never_heard(world):
    settings = {"unheard": [109, 110, 111], "forget_unheard": True, "forget": {"speakers": 2}}
    folder = world.run("broken", {"benchmark": settings})
    run = read_run(folder / RUN_FILE)
    (bystander,) = {"109", "110", "111"} - set(run.forget_speakers)
    assert {id.split("-")[0] for id in run.fit_report["saw"]} == set(map(str, range(100, 112))) - {bystander}
    assert "never trained on" in unlearnbench.table(folder)
    with pytest.raises(UnlearnbenchError, match="4 forget speakers are to be drawn from the 1 in"):
        world.run(settings={"benchmark.forget_unheard": True})
