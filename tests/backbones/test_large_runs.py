"""The methods from end to end on each large backbone, at a small size with random weights."""

import importlib

import pytest
import toy_plugins
from small_runs import METHODS, SMALL_RUN
from toy_world import figures

import unlearnbench

NEEDS = {"f5tts": ["f5_tts"], "cosyvoice2": ["onnx", "onnxruntime", "wetext"], "fireredtts": ["wetext"]}


@pytest.mark.parametrize("name", NEEDS)
def test_methods_complete_and_are_labelled_as_random(world, name):
    for library in NEEDS[name]:
        pytest.importorskip(library)
    small = importlib.import_module(f"small_{name}").write_small_weights(world.root / "weights")
    methods = [method for method in METHODS if method != "sgu" or name != "fireredtts"]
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


@pytest.mark.parametrize(
    ("method", "name", "reason"),
    [("sgu", "fireredtts", "it learns from recordings, and its makers have not released the tokenizer")]
    + [("retrain", name, "it has no training recipe") for name in NEEDS],
)
def test_what_cannot_run_is_refused_before_any_work(tmp_path, method, name, reason):
    for library in NEEDS[name]:
        pytest.importorskip(library)
    with pytest.raises(unlearnbench.UnlearnbenchError, match=f"{method} cannot run on {name}: {reason}"):
        unlearnbench.run(method, name, out=tmp_path)
    assert not any(tmp_path.iterdir())
