"""`grid`: every run of a grid, then its tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from unlearnbench.benchmark import load_benchmark
from unlearnbench.configured import Builder
from unlearnbench.defaults import OUT
from unlearnbench.devices import choose_device
from unlearnbench.grids import Grid, GridTable, load_grid
from unlearnbench.overrides import Tree, merged
from unlearnbench.plan import benchmark_overrides, checked_plugins, sections, shares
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
    planned = [_checked_jobs(definition, table, builder, settings or {}) for table in definition.tables]
    for table, jobs in zip(definition.tables, planned, strict=True):
        folders = [folder for job in jobs for folder in run(backbone=table.backbone, **options | job)]
        tables += [
            beside_published(each, definition, table) for each in build_tables(find_runs(folders).values())
        ]
    return render(tables, format, colour=colour)


def _checked_jobs(grid: Grid, table: GridTable, builder: Builder, settings: Tree) -> list[dict[str, Any]]:
    """Each row's arguments to `run`. A mistake in the last row must not wait for the first."""
    given, backbone = merged(sections(settings), sections(table.settings)), table.backbone.lower()
    methods = [row.method for each in grid.tables for row in each.rows if row.method]
    by_method = shares(builder, "method", methods, given["method"])
    by_backbone = shares(builder, "backbone", [each.backbone for each in grid.tables], given["backbone"])
    jobs = []
    for row in table.rows:
        if row.method:
            method = row.method.lower()
            shared = given | {"method": by_method[method], "backbone": by_backbone[backbone]}
            own = merged(shared, sections(row.settings))
            benchmark = load_benchmark(grid.benchmark, benchmark_overrides(own))
            checked_plugins(
                builder, builder.backbone(backbone, own["backbone"]), benchmark, {method: own["method"]}
            )
            jobs.append({"method": method, "settings": own} | ({"seed": row.seeds} if row.seeds else {}))
    return jobs
