"""Tables as text: one block a split, with figures as rows and systems as columns; or as long-form CSV."""

import csv
import io
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from unlearnbench.errors import UnlearnbenchError
from unlearnbench.records import Figure
from unlearnbench.table_model import REWARD_MARK, Cell, Row, Table

FORMATS = ("rich", "markdown", "csv", "latex")
_CSV_COLUMNS = "benchmark,backbone,method,attack,metric,split,judge,value,low,high,n"
_LABEL_COLUMNS = 2
_LATEX_SYSTEMS = 3
_GAP = 2
_LONGEST_NAME = 32


def render(tables: Sequence[Table], format: str, *, width: int | None = None, colour: bool = False) -> str:
    """Text that ends in a newline. `width` (by default the terminal's) and `colour` apply to "rich"."""
    check_format(format)
    match format:
        case "rich":
            return "\n".join(
                _rich(table, width or shutil.get_terminal_size().columns, colour) for table in tables
            )
        case "markdown":
            return "\n".join(map(_markdown, tables))
        case "latex":
            return "\n".join(map(_latex, tables))
        case _:
            return _csv(tables)


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise UnlearnbenchError(f"Unknown table format {format!r}. Choose from {', '.join(FORMATS)}.")


# What people read, before any format's escaping.


@dataclass(frozen=True)
class _Entry:
    main: str
    detail: str = ""
    """Set beside or under `main`, in a quieter style."""
    is_number: bool = False

    def inline(self) -> str:
        return f"{self.main} {self.detail}".rstrip()


type _Column = list[_Entry]
"""A heading, then an entry for each row."""


def _blocks(table: Table) -> Iterator[list[_Column]]:
    for split in dict.fromkeys(row.split for row in table.rows if row.is_for_people):
        rows = [row for row in table.rows if row.split == split and row.is_for_people]
        columns = [
            [_Entry(f"{split.capitalize()} speakers"), *map(_name, rows)],
            [_Entry("Goal"), *map(_goal, rows)],
        ]
        for system in table.systems:
            heading = _Entry(_one_line(system.title), "(ruined)" if system in table.ruined else "")
            columns.append([heading, *(_value(row.cells.get(system)) for row in rows)])
        yield columns


def _name(row: Row) -> _Entry:
    unit = " %" if row.example.is_rate else ""
    return _Entry(_one_line(row.metric) + unit, f"({_one_line(row.judge)})" if row.judge else "")


def _goal(row: Row) -> _Entry:
    figure = row.example
    goal = {"higher": "↑", "lower": "↓", "target": "→", "none": ""}[figure.goal]
    if figure.target is not None:
        goal += f" {_number(figure.target, figure)}"
    return _Entry(goal, "" if figure.chance is None else f"chance {_number(figure.chance, figure)}")


def _value(cell: Cell | None) -> _Entry:
    if cell is None:
        return _Entry("-", is_number=True)
    figure = cell.figure
    ends = [_number(end, figure) for end in (figure.low, figure.high) if end is not None]
    value = _number(figure.value, figure) + (REWARD_MARK if cell.is_reward else "")
    return _Entry(value, f"[{', '.join(ends)}]" if ends else "", is_number=True)


def _number(value: float, figure: Figure) -> str:
    if figure.is_rate:
        return f"{100 * value:z.1f}"
    # A plugin's metric may live on any scale, and must not be rounded to nothing.
    scale = max(abs(part or 0) for part in (figure.value, figure.low, figure.high, figure.target))
    if scale >= 1000:
        return f"{value:z,.0f}"
    return f"{value:.2e}" if 0 < scale < 5e-4 else f"{value:z.3f}"


def _one_line(text: str) -> str:
    """Line breaks would end a row, and escape codes would reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in text).strip()


# Rich


def _rich(table: Table, width: int, colour: bool) -> str:
    blocks = list(_blocks(table))
    # Details that do not fit beside their entries go under them. Systems that still do not fit follow below.
    stacked = _span(_widths(blocks, stacked=False)) > width
    widths = _widths(blocks, stacked)
    panels = _panels(widths, width)
    needed = max((_span([widths[index] for index in panel]) for panel in panels), default=0)
    output = io.StringIO()
    console = Console(
        file=output,
        width=max(width, needed),
        height=1,  # Without a height, rich ignores the width on a dumb terminal.
        color_system="standard" if colour else None,
        force_jupyter=False,
        legacy_windows=False,
    )
    console.print(Text(_one_line(table.title), style="bold"), end="\n\n")
    for columns in blocks:
        for panel in panels:
            grid = rich.table.Table(
                box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, _GAP - 1, 0, 0)
            )
            texts = [[_text(entry, stacked) for entry in columns[index]] for index in panel]
            for index, column in zip(panel, texts, strict=True):
                grid.add_column(column[0], width=widths[index], overflow="fold")
            for line in list(zip(*texts, strict=True))[1:]:
                grid.add_row(*line)
            console.print(grid)
            console.line()
    for note in table.caption:
        console.print(Text(_one_line(note), style="dim"))
    return re.sub(r" +$", "", output.getvalue(), flags=re.MULTILINE)


def _text(entry: _Entry, stacked: bool) -> Text:
    """A `Text` is never read as markup."""
    main = entry.main
    if entry.is_number and not stacked:
        main = f"{main.removesuffix(REWARD_MARK):>5}{REWARD_MARK if main.endswith(REWARD_MARK) else ''}"
    separator = "\n" if stacked else " "
    return Text.assemble(main, (separator + entry.detail, "dim")) if entry.detail else Text(main)


def _widths(blocks: Sequence[Sequence[_Column]], stacked: bool) -> list[int]:
    """The same in every block. Long names fold; numbers never do."""

    def width(entry: _Entry) -> int:
        longest = max(map(cell_len, _text(entry, stacked).plain.split("\n")))
        return longest if entry.is_number else min(longest, _LONGEST_NAME)

    return [max(width(entry) for column in same for entry in column) for same in zip(*blocks, strict=True)]


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _panels(widths: Sequence[int], width: int) -> list[list[int]]:
    """Column numbers, in runs that fit `width`, each with the label columns and at least one system."""
    panels: list[list[int]] = []
    for index in range(_LABEL_COLUMNS, len(widths)):
        if not panels or _span([widths[other] for other in (*panels[-1], index)]) > width:
            panels.append(list(range(_LABEL_COLUMNS)))
        panels[-1].append(index)
    return panels


# Markdown


def _markdown(table: Table) -> str:
    def entry_text(entry: _Entry) -> str:
        return entry.inline() if entry.is_number else _escape_markdown(entry.inline())

    lines = [f"### {_escape_markdown(table.title)}", ""]
    for columns in _blocks(table):
        heading, *body = _lines(columns, entry_text)
        rule = [":--"] * _LABEL_COLUMNS + ["--:"] * len(table.systems)
        lines += [*(f"| {' | '.join(line)} |" for line in (heading, rule, *body)), ""]
    # A note that starts like a list item would open a list of its own.
    notes = (re.sub(r"^(\d*)([-+.)])", r"\1\\\2", _escape_markdown(note)) for note in table.caption)
    return "\n".join([*lines, *(f"- {note}" for note in notes), ""])


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", _one_line(text))


def _lines(columns: Sequence[_Column], write: Callable[[_Entry], str]) -> list[list[str]]:
    return [[write(entry) for entry in line] for line in zip(*columns, strict=True)]


# LaTeX

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # Braced, because after a line break they would be read as its arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "→": r"$\rightarrow$",
        REWARD_MARK: r"$^\dagger$",
    }
)


def _latex(table: Table) -> str:
    """A float for each split and each few systems, so that none outgrows a page."""
    floats: list[str] = []
    for columns in _blocks(table):
        for systems in batched(columns[_LABEL_COLUMNS:], _LATEX_SYSTEMS, strict=False):
            lines = _lines([*columns[:_LABEL_COLUMNS], *systems], _latex_entry)
            heading, *body = (" & ".join(line) + r" \\" for line in lines)
            caption = (
                f"{table.title}, continued." if floats else " ".join([f"{table.title}.", *table.caption])
            )
            floats += [
                r"\begin{table*}",
                rf"\caption{{{_escape_latex(caption)}}}",
                r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
                rf"\begin{{tabular}}{{{'l' * _LABEL_COLUMNS}{'r' * len(systems)}}}",
                *(r"\toprule", heading, r"\midrule", *body, r"\bottomrule"),
                r"\end{tabular}",
                r"\end{table*}",
            ]
    return "\n".join([r"% Needs \usepackage{booktabs}.", *floats, ""])


def _latex_entry(entry: _Entry) -> str:
    main, detail = _escape_latex(entry.main), _escape_latex(entry.detail)
    text = rf"{main} {{\tiny {detail}}}" if detail else main
    return re.sub(r"(?<!e)-(?=\d)", "$-$", text) if entry.is_number else text


def _escape_latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


# CSV


def _csv(tables: Sequence[Table]) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS.split(","))
    for table in tables:
        for system in table.systems:
            names = [*map(_defuse, (table.benchmark, table.backbone, system.label, system.attack))]
            for row in table.rows:
                if cell := row.cells.get(system):
                    figure = cell.figure
                    place = (row.metric, row.split, figure.judge if system.is_published else row.judge)
                    writer.writerow(
                        [*names, *map(_defuse, place), figure.value, figure.low, figure.high, figure.n]
                    )
            if system in table.ruined:
                writer.writerow([*names, "ruined", "forget", "", 1.0, None, None, 1])
    return output.getvalue()


def _defuse(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the text as a formula."""
    return f"'{text}" if re.match(r"[\t\r]|\s*[-=+@]", text) else text
