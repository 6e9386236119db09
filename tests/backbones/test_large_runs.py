"""GUARD from end to end on each large backbone, at a small size with random weights."""

import importlib

import pytest
import toy_plugins
from toy_world import figures

import unlearnbench

NEEDS = {"f5tts": ["f5_tts"], "cosyvoice2": ["onnx", "onnxruntime", "wetext"], "fireredtts": ["wetext"]}
SMALL_RUN = {
    "benchmark.forget": {"speakers": 1, "clips": 1},
    "benchmark.retain": {"speakers": 1, "clips": 1},
    "benchmark.unheard": [],
    "method.gate_threshold": 1e-30,  # a backbone's own random speaker encoder cannot drive a gate
    "method.gate_steps": 1,
    "method.updates": 2,
    "method.candidates": 2,
    "method.baseline_clips": 1,
    "method.probed_speakers": 3,
}


@pytest.mark.parametrize("name", NEEDS)
def test_guard_completes_and_is_labelled_as_random(world, name):
    for library in NEEDS[name]:
        pytest.importorskip(library)
    small = importlib.import_module(f"small_{name}").write_small_weights(world.root / "weights")
    (folder,) = unlearnbench.run(
        "guard",
        name,
        benchmark=world.benchmark,
        corpus=world.corpus,
        settings=SMALL_RUN | {f"backbone.{key}": value for key, value in small.items()},
        plugins=[toy_plugins.__file__],
        out=world.out,
        random_weights=True,
        quiet=True,
    )
    assert figures(folder)["guard", "failures", "forget"] == 0
    assert len({path.read_bytes() for path in folder.glob("audio/*/*.wav")}) == 4
    for format in ("rich", "markdown", "latex", "csv"):
        assert "random" in unlearnbench.table(folder, format).lower()
