"""Boards as CSV: one row for each algorithm, metric and condition, and no aggregates."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from beambench.report import text
from beambench.results.board import Board, boards
from beambench.results.record import Record
from beambench.results.row import Row

# The released columns. Those of any other conditions follow them.
COLUMNS = (
    *("task", "dataset", "algo", "metric", "snr_db", "speed_kmh", "mean", "ci95", "n"),
    *("unit", "doppler_x_slot", "regime_slots", "hardware", "machine", "board", "settings"),
)
_TAKEN = set(COLUMNS) - {"snr_db", "speed_kmh", "doppler_x_slot", "regime_slots"}


def rows(records: Iterable[Record]) -> list[dict[str, Any]]:
    """For `pandas.DataFrame`. Every row has every column, with None where it does not apply."""
    return list(_rows(boards(records)))


def write(found: Sequence[Board], stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_cell, _columns(found)))
    writer.writerows(map(_cell, row.values()) for row in _rows(found))


def _columns(found: Sequence[Board]) -> dict[str, None]:
    return dict.fromkeys([*COLUMNS, *(_column(key) for board in found for key in board.conditions[0])])


def _column(condition: str) -> str:
    return f"condition.{condition}" if condition in _TAKEN else condition


def _rows(found: Sequence[Board]) -> Iterator[dict[str, Any]]:
    empty = _columns(found)
    for board in found:
        header = board.header
        shared = {"task": header.task.name, "dataset": header.dataset.title, "settings": text.arguments(header)}
        for row in board.rows:
            common = empty | shared | {"algo": row.label, "hardware": row.header.hardware, "board": board.id}
            yield from (common | figures for figures in _figures(board, row))


def _figures(board: Board, row: Row) -> Iterator[dict[str, Any]]:
    conditions = [{_column(key): value for key, value in condition.items()} for condition in board.conditions]
    for name, score in row.scores.items():
        episodes = row.episodes(name)
        for condition, (mean, ci95) in zip(conditions, row.estimates(name), strict=True):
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
