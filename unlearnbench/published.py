"""Published figures as further columns of a table."""

from dataclasses import replace

from unlearnbench.grids import Grid, GridTable
from unlearnbench.table_model import Cell, System, Table


def beside_published(table: Table, grid: Grid, definition: GridTable) -> Table:
    """Each figure joins the first row of its metric and split, but keeps a column of its own."""
    rows = [replace(row, cells=dict(row.cells)) for row in table.rows]
    first = {(row.split, row.metric): row for row in reversed(rows)}
    systems = []
    left_out: dict[str, None] = {}
    for source in definition.rows:
        if source.published:
            systems.append(system := System(source.label, is_published=True))
            for (split, metric), value in zip(definition.places(), source.published, strict=True):
                if (row := first.get((split, metric))) is None:
                    left_out[f"{split} {metric}"] = None
                elif value is not None:
                    facts = {"method": system.label, "value": value, "n": grid.published_clips.get(split, 0)}
                    figure = row.example.model_copy(
                        update=facts | {"judge": "published", "low": None, "high": None}
                    )
                    row.cells[system] = Cell(figure, is_reward=False)
    caption = [*table.caption, *filter(None, [definition.note])]
    if systems:
        caption.append(
            f"Published columns are copied from {grid.source}, and rest on its judges and splits, "
            "not on the judge that the row names."
        )
    if left_out:
        caption.append(f"Published, but not measured here: {', '.join(left_out)}.")
    title = f"{definition.title}: {table.title}"
    return replace(table, title=title, systems=[*table.systems, *systems], rows=rows, caption=caption)
