import csv
from pathlib import Path

import pytest
import toy_plugins
from toy_world import figures

import unlearnbench
from unlearnbench.configured import Builder
from unlearnbench.listing import list_plugins
from unlearnbench.plan import make_plans
from unlearnbench.progress import Progress
from unlearnbench.registry import Registry
from unlearnbench.store import Store
from unlearnbench.trial import Trial


def test_noise_hides_everyone_but_is_ruined_and_comes_last(world):
    noise, swap = world.run("noise"), world.run("prompt-swap")
    assert figures(noise)["noise", "sim", "forget"] < 0.4
    assert "| prompt-swap | noise (ruined) |" in unlearnbench.table([noise, swap])
    rows = csv.DictReader(unlearnbench.table([noise, swap], "csv").splitlines())
    assert [row["method"] for row in rows if row["metric"] == "ruined"] == ["noise"]


@pytest.mark.parametrize("gate", ["learned", "oracle"])
def test_a_swapped_prompt_gives_a_retain_speakers_voice(world, gate):
    settings = {"method.gate": gate, "benchmark.metrics": ["sim", "nearest-forget-sim"]}
    found = figures(world.run("prompt-swap", settings))
    assert found["prompt-swap", "nearest-forget-sim", "forget"] < 0.7 < found["none", "sim", "forget"]
    assert found["prompt-swap", "sim", "retain"] == found["none", "sim", "retain"]


def test_no_fit_changes_what_the_unmodified_backbone_says(world):
    """One backbone object serves all the fits, and `none` speaks only after them."""
    methods = sorted(set(list_plugins().summaries["method"]) - {"retrain"})
    settings = {
        "method.steps": 3,
        "method.learning_rate": 0.1,
        "method.steered_steps": "all",
        "method.block_spread": 2,
        "backbone.fading": 1,
    }
    builder, quiet = Builder(Registry([Path(toy_plugins.__file__)]), "cpu"), Progress(quiet=True)
    (plan,) = make_plans(
        builder, methods, ["toy"], world.benchmark, world.corpus, settings, Store(world.out), quiet
    )

    def heard(methods, store):
        trial = Trial(plan, 0, False, Store(world.root / store), quiet)
        return [[clip.digest for clip in trial.evaluate(method)[1].judged.outputs] for method in methods]

    (before,) = heard([plan.baseline], "before")
    *changed, after = heard([*plan.methods, plan.baseline], "after")
    assert after == before
    assert len(changed) == 9
    assert before not in changed
