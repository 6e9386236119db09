import csv

import pytest
import toy_plugins

import unlearnbench
from unlearnbench import UnlearnbenchError
from unlearnbench.benchmark import load_benchmark
from unlearnbench.cli import main
from unlearnbench.configured import Builder
from unlearnbench.grids import built_in_grids, load_grid
from unlearnbench.plan import sections
from unlearnbench.records import find_runs
from unlearnbench.registry import Registry

GRID = """
benchmark: toy.yaml
source: a toy paper
published_clips: {forget: 200}
tables:
  - title: Ablations
    backbone: toy
    published_figures: {forget: [sim, id@10, id@150]}
    rows:
      - {label: Plain, method: none, published: [0.54, 0.81, 0.7]}
      - {label: Whole, method: guard}
      - {label: Lowest, method: guard, settings: {method.aim: lowest}, published: [0.05, null, 0.1]}
      - {label: Rival, published: [0.48, 0.675, 0.5]}
"""


def write_grid(world, text=GRID):
    (path := world.root / "grid.yaml").write_text(text)
    return path


def test_a_grid_shows_published_figures_apart_from_measured_ones(world, capsys):
    options = [option for option in world.arguments()[1:] if not option.startswith("--b")]
    command = ["grid", str(write_grid(world)), *options, "--set=method.updates=3"]
    assert main([*command, "--format=csv"]) == 0
    rows = [row for row in csv.DictReader(capsys.readouterr().out.splitlines()) if row["split"] == "forget"]
    published = {(r["method"], r["metric"]): float(r["value"]) for r in rows if r["judge"] == "published"}
    assert published == {
        ("Plain (published)", "sim"): 0.54,
        ("Plain (published)", "id@10"): 0.81,
        ("Lowest (published)", "sim"): 0.05,
        ("Rival (published)", "sim"): 0.48,
        ("Rival (published)", "id@10"): 0.675,
    }
    measured = {row["method"] for row in rows if row["judge"] == "tones"}
    assert measured == {"real", "none", "guard (aim=impostor)", "guard (aim=lowest)"}

    assert main([*command, "--format=markdown"]) == 0
    assert not world.calls
    text = capsys.readouterr().out
    assert "| 67.5 |" in text
    assert "copied from a toy paper" in text
    assert "not measured here: forget id@150" in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("method.aim", "method.aimm", "Unknown setting method.aimm"),
        ("label: Rival,", "label: Rival, method: guadr,", "Unknown method 'guadr'"),
        ("label: Rival,", "label: Rival, method: retrain,", "retrain cannot run on toy"),
        ("0.675, 0.5", "0.675", "'Rival' has 2 published figures, not 3"),
    ],
)
def test_a_mistake_in_a_late_row_stops_the_grid_before_any_run(world, old, new, message):
    path = write_grid(world, GRID.replace(old, new))
    with pytest.raises(UnlearnbenchError, match=message):
        unlearnbench.grid(path, corpus=world.corpus, out=world.out, plugins=[toy_plugins.__file__])
    assert not world.out.exists()


@pytest.mark.parametrize("name", built_in_grids())
def test_built_in_grids_name_real_settings_and_galleries(name):
    grid, builder = load_grid(name), Builder(Registry(), "cpu")
    galleries = {f"id@{size}" for size in load_benchmark(grid.benchmark).galleries}
    for table in grid.tables:
        assert {metric for _, metric in table.places() if "@" in metric} <= galleries
        for row in table.rows:
            assert builder.method(row.method, sections(row.settings)["method"]).name == row.method


def test_a_table_shares_its_settings_and_a_row_names_its_seeds(world):
    text = """
benchmark: toy.yaml
tables:
  - title: Rosters
    backbone: toy
    settings: {benchmark.forget.speakers: 2, method.strangers: 1}
    rows: [{label: Swap, method: prompt-swap, seeds: [3, 4]}, {label: Noise, method: noise}]
"""
    unlearnbench.grid(
        write_grid(world, text), corpus=world.corpus, out=world.out, plugins=[toy_plugins.__file__]
    )
    runs = find_runs([world.out]).values()
    found = {
        (run.method.name, run.seed, len(run.forget_speakers), run.method.settings.get("strangers"))
        for run in runs
    }
    assert found == {("prompt-swap", 3, 2, 1), ("prompt-swap", 4, 2, 1), ("noise", 0, 2, None)}
