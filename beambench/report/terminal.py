"""A run, or a board's ranking, as plain text."""

from collections.abc import Iterable

from tabulate import tabulate

from beambench.common.settings import to_text
from beambench.report import tables, text
from beambench.results.board import Board, boards
from beambench.results.record import Record
from beambench.results.row import Row


def headline(record: Record) -> str:
    row = Row([record])
    return f"{row.headline} {text.estimate(row.estimate(row.headline))} {row.scores[row.headline].unit}"


def render(record: Record, every_score: bool = False) -> str:
    header = record.header
    title = f"{header.algo.label} on {header.dataset.title}, seed {header.seed}\n{text.setting(record)}"
    if record.tuned:
        title += f"\ntuned: {text.assignments(record.tuned)}"
    return "\n\n".join(filter(None, [title, _scores(record, every_score), _costs(record), _reports(record)]))


def ranking(records: Iterable[Record]) -> str:
    """The ranking of the records' board, or of each if there are several."""
    return "\n\n".join(map(_ranking, boards(records)))


def _ranking(board: Board) -> str:
    table = tables.standings(board, [board.headline])
    cells = {
        text.heading(column.name, column.kind.unit) if column.kind else column.name: (
            _aligned(column.cells) if column.kind else column.cells
        )
        for column in table.columns
    }
    sides = ["left" if column.left else "right" for column in table.columns]
    lines = tabulate(cells, "keys", disable_numparse=True, colalign=sides, preserve_whitespace=True)
    return "\n".join([f"Ranking of {text.title(board.header)}", lines, *table.notes])


def _scores(record: Record, every_score: bool) -> str:
    row = Row([record])
    indices = [*range(len(record.conditions)), None]
    columns = {key: [*(to_text(values[key]) for values in record.conditions), ""] for key in record.conditions[0]}
    next(iter(columns.values()))[-1] = "mean"
    for name, score in record.scores.items():
        if every_score or score.summary or name == record.headline:
            cells = [text.estimate(row.estimate(name, index)) for index in indices]
            columns[f"{name}\n{score.unit}"] = _aligned(cells)
    table = tabulate(columns, "keys", disable_numparse=True, stralign="right", preserve_whitespace=True)
    if len(record.conditions) == 1:  # its mean says nothing new
        table = table.rpartition("\n")[0]
    return f"{table}\n± is the 95 % interval."


def _aligned(cells: list[str]) -> list[str]:
    """Right-aligned, these have their ± under one another."""
    tails = [len(cell) - len(cell.partition(" ±")[0]) for cell in cells]
    return [cell + " " * (max(tails) - tail) for cell, tail in zip(cells, tails, strict=True)]


def _costs(record: Record) -> str:
    rows = [[text.heading(name, cost.unit), text.expense(cost)] for name, cost in record.costs.items()]
    return tabulate(rows, ["cost", f"on {record.header.machine}"], disable_numparse=True) if rows else ""


def _reports(record: Record) -> str:
    return tabulate(text.report_columns(record), "keys", disable_numparse=True) if record.reports else ""
