"""A run, or a board's ranking, as plain text."""

from collections.abc import Iterable

from tabulate import tabulate

from beambench.common.settings import to_text
from beambench.report import tables, text
from beambench.report.cells import Cell, Digits, plain, rounded
from beambench.results.board import Board, boards
from beambench.results.record import Record
from beambench.results.row import Row


def headline(record: Record) -> str:
    """As in `sum_rate 11.15 ± 0.13 bit/s/Hz`."""
    row = Row([record])
    return f"{row.headline} {plain(row.estimate(row.headline))} {row.scores[row.headline].unit}"


def render(record: Record, every_score: bool = False) -> str:
    """One run: its settings, its scores under each condition, its costs and the algorithm's own report."""
    header, [board] = record.header, boards([record])
    title = f"{header.algo.label} on {header.dataset.title}, seed {header.seed}\n"
    title += text.listed(header.task.name, text.assignments(header.task.changed))
    if record.tuned:
        title += f"\ntuned: {text.assignments(record.tuned)}"
    parts = [title, f"{_scores(board, every_score)}\n± is the 95 % interval."]
    if record.costs:
        costs = [[text.heading(name, cost.unit), plain(cost)] for name, cost in record.costs.items()]
        parts.append(tabulate(costs, ["cost", f"on {header.machine}"], disable_numparse=True))
    if record.reports:
        report = {plain(column.name): list(map(plain, column.cells)) for column in tables.own_report(record)}
        parts.append(tabulate(report, "keys", disable_numparse=True))
    return "\n\n".join([*parts, *(f"note: {note}" for note in record.notes or ())])


def ranking(records: Iterable[Record]) -> str:
    """The ranking of the records' board, or of each if there are several."""
    return "\n\n".join(map(_ranking, boards(records)))


def _ranking(board: Board) -> str:
    table = tables.standings(board, [board.headline])
    columns = {text.heading(plain(c.name), c.kind.unit if c.kind else ""): _aligned(c.cells) for c in table.columns}
    sides = ["left" if column.left else "right" for column in table.columns]
    lines = tabulate(columns, "keys", disable_numparse=True, colalign=sides, preserve_whitespace=True)
    return "\n".join([f"Ranking of {text.title(board)}", lines, *table.notes])


def _scores(board: Board, every_score: bool) -> str:
    [row], keys = board.rows, list(board.conditions[0])
    names = [name for name in row.scores if every_score or name in board.leading]
    headings = [board.labels.get(key, key) for key in keys] + [f"{name}\n{row.scores[name].unit}" for name in names]
    conditions = [[to_text(values[key]) for key in keys] for values in board.conditions]
    scores = [row.estimates(name) for name in names]
    if len(conditions) > 1:
        conditions.append(["mean"] + [""] * len(keys[1:]))
        scores = [[*row.estimates(name), row.estimate(name)] for name in names]
    lines = zip(*zip(*conditions, strict=True), *map(_aligned, scores), strict=True)
    return tabulate(lines, headings, disable_numparse=True, stralign="right", preserve_whitespace=True)


def _aligned(cells: Iterable[Cell]) -> list[str]:
    """Padded so that, when they are right-aligned, their values end under one another."""
    contents = list(map(rounded, cells))
    tails = [len(plain(content)) - len(content.value) if isinstance(content, Digits) else 0 for content in contents]
    return [plain(content) + " " * (max(tails) - tail) for content, tail in zip(contents, tails, strict=True)]
