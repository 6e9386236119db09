"""`grid`: every run of a grid, then its tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from unlearnbench.benchmark import load_benchmark
from unlearnbench.configured import Builder
from unlearnbench.defaults import OUT
from unlearnbench.devices import choose_device
from unlearnbench.grids import Grid, load_grid
from unlearnbench.overrides import Tree, merged
from unlearnbench.plan import benchmark_overrides, sections, shares
from unlearnbench.published import beside_published
from unlearnbench.records import find_runs
from unlearnbench.registry import Registry
from unlearnbench.runner import run
from unlearnbench.table_formats import check_format, render
from unlearnbench.table_model import build_tables


def grid(
    name_or_file: str | Path,
    *,
    settings: Mapping[str, Any] | None = None,
    plugins: Sequence[str | Path] = (),
    out: str | Path = OUT,
    device: str = "auto",
    format: str = "markdown",
    colour: bool = False,
    **options: Any,
) -> str:
    """Make the runs that `out` lacks, and return the tables as text. `options` are those of `run`."""
    check_format(format)
    definition = load_grid(name_or_file)
    builder = Builder(Registry(map(Path, plugins)), choose_device(device))
    options |= {"benchmark": definition.benchmark, "plugins": plugins, "out": out, "device": device}
    tables = []
    for table, jobs in zip(
        definition.tables, _checked_jobs(definition, builder, settings or {}), strict=True
    ):
        folders = [
            folder for method, own in jobs for folder in run(method, table.backbone, settings=own, **options)
        ]
        tables += [
            beside_published(each, definition, table) for each in build_tables(find_runs(folders).values())
        ]
    return render(tables, format, colour=colour)


def _checked_jobs(grid: Grid, builder: Builder, settings: Mapping[str, Any]) -> list[list[tuple[str, Tree]]]:
    """Each table's methods with their settings. A mistake in the last row must not wait for the first."""
    given = sections(settings)
    methods = [row.method for table in grid.tables for row in table.rows if row.method]
    by_method = shares(builder, "method", methods, given["method"])
    by_backbone = shares(builder, "backbone", [table.backbone for table in grid.tables], given["backbone"])
    jobs: list[list[tuple[str, Tree]]] = []
    for table in grid.tables:
        jobs.append([])
        for row in table.rows:
            if row.method:
                method, backbone = row.method.lower(), table.backbone.lower()
                shared = given | {"method": by_method[method], "backbone": by_backbone[backbone]}
                own = merged(shared, sections(row.settings))
                benchmark = load_benchmark(grid.benchmark, benchmark_overrides(own))
                builder.backbone(backbone, own["backbone"])
                builder.method(method, merged(benchmark.method_settings(method, backbone), own["method"]))
                jobs[-1].append((method, own))
    return jobs
