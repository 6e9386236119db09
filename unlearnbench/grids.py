"""A grid's definition: tables of runs to make, and the published figures to show beside them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, JsonValue, PositiveInt, model_validator

from unlearnbench.contracts.metric import Split
from unlearnbench.contracts.plugin import Settings
from unlearnbench.overrides import validated
from unlearnbench.yaml_files import built_in, read_definition


class GridRow(Settings):
    label: str
    method: str | None = None
    """Without one, the row only has published figures."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    seeds: tuple[int, ...] = ()
    """In place of those that the command gives."""
    published: tuple[float | None, ...] = ()
    """A value for each of the table's `published_figures`. Rates are fractions."""


class GridTable(Settings):
    title: str
    backbone: str
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    """For every row. A method's setting goes to those rows whose method has it."""
    rows: Annotated[tuple[GridRow, ...], Field(min_length=1)]
    published_figures: dict[Split, tuple[str, ...]] = Field(default_factory=dict)
    """Metric names by split, in the order of each row's `published`."""

    note: str = ""

    def places(self) -> Iterator[tuple[Split, str]]:
        return ((split, metric) for split, metrics in self.published_figures.items() for metric in metrics)

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        if not any(row.method for row in self.rows):
            raise ValueError(f"no row of '{self.title}' names a method")
        if len({row.label for row in self.rows}) < len(self.rows):
            raise ValueError(f"two rows of '{self.title}' have one label")
        for row in self.rows:
            if len(row.published) not in (0, wanted := len(list(self.places()))):
                raise ValueError(
                    f"the row '{row.label}' has {len(row.published)} published figures, not {wanted}"
                )
        return self


class Grid(Settings):
    summary: str = ""
    benchmark: str
    """A name, or a file beside the grid's."""
    source: str = "their source"
    """Where the published figures come from."""
    published_clips: dict[Split, PositiveInt] = Field(default_factory=dict)
    tables: Annotated[tuple[GridTable, ...], Field(min_length=1)]


def built_in_grids() -> dict[str, Path]:
    return built_in("unlearnbench_grids")


def load_grid(name_or_file: str | Path) -> Grid:
    path, content = read_definition("grid", name_or_file, built_in_grids())
    if isinstance(name := content.get("benchmark"), str) and (path.parent / name).is_file():
        content["benchmark"] = str(path.parent / name)
    return validated(Grid, content, "grid", f"the grid {path.name}")
