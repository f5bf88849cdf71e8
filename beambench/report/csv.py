"""Boards as CSV: one row for each algorithm, metric and condition, and no aggregates."""

import csv
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from beambench.report import text
from beambench.results.board import Board, boards
from beambench.results.record import Record
from beambench.results.row import Row

COLUMNS = (
    *("task", "dataset", "algo", "metric", "snr_db", "speed_kmh", "mean", "ci95", "n"),
    *("unit", "doppler_x_slot", "regime_slots", "hardware", "machine", "board", "settings"),
)


def rows(records: Iterable[Record]) -> list[dict[str, Any]]:
    """For `pandas.DataFrame`. Every row has every column, with None where it does not apply."""
    return list(_rows(boards(records)))


def write(found: Iterable[Board], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([_cell(row[column]) for column in COLUMNS] for row in _rows(found))


def _rows(found: Iterable[Board]) -> Iterator[dict[str, Any]]:
    for board in found:
        header = board.header
        shared = {"task": header.task.name, "dataset": header.dataset.title, "settings": text.arguments(header)}
        for row in board.rows:
            common = (
                dict.fromkeys(COLUMNS)
                | shared
                | {"algo": row.label, "hardware": row.header.hardware, "board": board.id}
            )
            yield from (common | figures for figures in _figures(board, row))


def _figures(board: Board, row: Row) -> Iterator[dict[str, Any]]:
    for name, score in row.scores.items():
        episodes = row.episodes(name)
        for condition, (mean, ci95) in zip(board.conditions, row.estimates(name), strict=True):
            yield {"metric": name, **condition, "mean": mean, "ci95": ci95, "n": episodes, "unit": score.unit}
    for machine, costs in row.costs.items():
        for name, cost in costs.items():
            figures = {"mean": cost.median, "ci95": cost.ci95, "n": cost.n}
            yield {"metric": name, **figures, "unit": cost.unit, "machine": machine and str(machine)}


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value
