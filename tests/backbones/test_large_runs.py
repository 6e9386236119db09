"""The methods from end to end on each large backbone, at a small size with random weights."""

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
    "method.retain_speakers": 2,
    "method.steps": 1,
    "method.batch": 3,
    "method.forget_share": 0.5,
}


@pytest.mark.parametrize("name", NEEDS)
def test_methods_complete_and_are_labelled_as_random(world, name):
    for library in NEEDS[name]:
        pytest.importorskip(library)
    small = importlib.import_module(f"small_{name}").write_small_weights(world.root / "weights")
    methods = ["guard", "trus", "tgu", *([] if name == "fireredtts" else ["sgu"])]
    folders = unlearnbench.run(
        methods,
        name,
        benchmark=world.benchmark,
        corpus=world.corpus,
        settings=SMALL_RUN | {f"backbone.{key}": value for key, value in small.items()},
        plugins=[toy_plugins.__file__],
        out=world.out,
        random_weights=True,
        quiet=True,
    )
    for method, folder in zip(methods, folders, strict=True):
        assert figures(folder)[method, "failures", "forget"] == 0
        assert len({path.read_bytes() for path in folder.glob("audio/*/*.wav")}) == 4
    for format in ("rich", "markdown", "latex", "csv"):
        assert "random" in unlearnbench.table(folders, format).lower()


def test_sgu_on_fireredtts_is_refused_before_any_work(tmp_path):
    pytest.importorskip("wetext")
    with pytest.raises(
        unlearnbench.UnlearnbenchError, match="sgu cannot run on fireredtts: it learns from recordings"
    ):
        unlearnbench.run("sgu", "fireredtts", out=tmp_path)
