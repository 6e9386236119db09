"""`list` and `table`: the commands that need no model, and so never import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from unlearnbench.benchmark import built_in_benchmarks, load_benchmark
from unlearnbench.grids import built_in_grids, load_grid
from unlearnbench.records import find_runs
from unlearnbench.registry import Registry
from unlearnbench.table_formats import render
from unlearnbench.table_model import build_tables


@dataclass(frozen=True)
class Listing:
    summaries: dict[str, dict[str, str]]
    """Kind -> name -> one line."""
    failures: list[str]


def list_plugins(plugins: Sequence[str | Path] = ()) -> Listing:
    """Backbones, methods, judges, metrics, benchmarks and grids, and the plugins that could not be loaded."""
    registry = Registry(map(Path, plugins))
    summaries = {
        str(kind): {name: entry.summary for name, entry in sorted(entries.items())}
        for kind, entries in registry.entries.items()
    }
    summaries["benchmark"] = {name: load_benchmark(name).summary for name in built_in_benchmarks()}
    summaries["grid"] = {name: load_grid(name).summary for name in built_in_grids()}
    return Listing(summaries, registry.failures)


def table(folders: str | Path | Sequence[str | Path], format: str = "markdown", colour: bool = False) -> str:
    """The tables of all runs in or under `folders`, as rich, markdown, csv or latex text."""
    paths = [folders] if isinstance(folders, str | Path) else folders
    runs = find_runs(Path(path).expanduser() for path in paths)
    return render(build_tables(runs.values()), format, colour=colour)
