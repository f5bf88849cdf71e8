"""Boards as CSV: one row for each algorithm, metric and condition, and no aggregates."""

import csv
from collections.abc import Iterable, Iterator
from typing import TextIO

from beambench.report import text
from beambench.report.boards import Board, Row

_COLUMNS = (
    *("task", "dataset", "algo", "metric", "snr_db", "speed_kmh", "mean", "ci95", "n"),
    *("unit", "doppler_x_slot", "regime_slots", "hardware", "machine", "board", "settings"),
)


def write(boards: Iterable[Board], stream: TextIO) -> None:
    writer = csv.DictWriter(stream, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    for board in boards:
        for row in board.rows:
            header = row.header
            common = {
                "task": header.task.name,
                "dataset": board.header.dataset.title,
                "algo": header.algo.label,
                "hardware": header.hardware,
                "board": header.board,
                "settings": " ".join(text.arguments(board.header)),
            }
            for line in _lines(board, row):
                writer.writerow({column: _cell(value) for column, value in (common | line).items()})


def _lines(board: Board, row: Row) -> Iterator[dict[str, object]]:
    for name, score in row.scores.items():
        for index, condition in enumerate(board.conditions):
            mean, ci95 = row.estimate(name, index)
            yield {
                "metric": name,
                **condition,
                "mean": mean,
                "ci95": ci95,
                "n": row.episodes(name),
                "unit": score.unit,
            }
    for machine, costs in row.costs.items():
        for name, cost in costs.items():
            figures = {"mean": cost.median, "ci95": cost.ci95, "n": cost.n}
            yield {"metric": name, **figures, "unit": cost.unit, "machine": str(machine)}


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
